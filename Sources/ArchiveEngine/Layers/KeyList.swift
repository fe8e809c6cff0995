/// The reserved record that marks a store as encrypted, and lists the ids of its encryption keys.
///
/// It is not encrypted itself: an id reveals nothing about its key, and every encrypted value shows its own anyway.
struct KeyList: Codable, Equatable {
  static let key = ReservedKey.prefix + "keys"

  /// The keys that writers have used since the last `rewrite`.
  private(set) var active: [String] = []
  /// The ids of the encryption keys that a `rewrite` has replaced. Those keys are about to be thrown away, so nothing
  /// more may be encrypted with them.
  private(set) var retired: [String] = []

  init() {}

  /// Parses the reserved record, and returns nil if it is damaged. Callers then search the values for encryption keys,
  /// as if there were no list.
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
