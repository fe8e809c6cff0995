/// The reserved record which says that a store is encrypted, and under which keys. It is not encrypted itself: the
/// names of keys give nothing away, and every value shows that of its own.
struct KeyList: Codable, Equatable {
  static let key = ReservedKey.prefix + "keys"

  /// The keys that writers have used since the last `rewrite`.
  private(set) var active: [String] = []
  /// The keys that a `rewrite` has replaced. They are about to be thrown away, so nothing may be saved under them.
  private(set) var retired: [String] = []

  init() {}

  /// Nil for a damaged record. The store's values then show which keys it has, as where there is no record.
  init?(_ data: Data) {
    guard let list = try? JSONDecoder().decode(Self.self, from: data) else { return nil }
    self = list
  }

  func encoded() throws -> Data {
    let encoder = JSONEncoder()
    encoder.outputFormatting = .sortedKeys
    return try encoder.encode(self)
  }

  mutating func add(_ keyID: String) {
    if !active.contains(keyID), !retired.contains(keyID) { active.append(keyID) }
  }

  mutating func retireAll(except keyID: String) {
    retired = (retired + active).filter { $0 != keyID }
    active = [keyID]
  }
}
