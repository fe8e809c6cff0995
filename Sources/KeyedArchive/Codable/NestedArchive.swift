/// A value that is stored as a whole archive inside data, as preferences and Terminal's themes hold colours.
public struct NestedArchive<Value>: Codable {
  /// The root of that archive.
  public var value: Value
  private var leftovers: Leftovers?

  /// Wraps a value.
  public init(_ value: Value) { self.value = value }

  /// Decodes the archive securely, within the limits of the enclosing one.
  public init(from decoder: any Decoder) throws {
    let data = try decoder.singleValueContainer().decode(Data.self)
    let outer = (decoder as? ValueDecoder)?.session
    let unarchiver = outer?.options ?? decoder.userInfo[.unarchiver] as? Unarchiver ?? Unarchiver()
    var leftovers: Leftovers?
    value = try unarchiver.decode(
      data, plan: PlanCache.borrowedPlan(for: Value.self), topKey: "root", within: outer?.reader
    ) {
      leftovers = $0
    }
    self.leftovers = leftovers
  }

  /// Encodes the value as archive data.
  public func encode(to encoder: any Encoder) throws {
    var archiver = (encoder as? ValueEncoder)?.session.options ?? Archiver()
    archiver.format = .binary
    let data = try archiver.encode(
      value, after: leftovers.map { Predecessors(replaced: $0) }, audit: (encoder as? ValueEncoder)?.session.audit)
    if let encoder = encoder as? ValueEncoder { return try encoder.setArchive(data) }
    var container = encoder.singleValueContainer()
    try container.encode(data)
  }
}

extension NestedArchive: Sendable where Value: Sendable {}

extension NestedArchive: Equatable where Value: Equatable {
  /// Compares the values.
  public static func == (left: Self, right: Self) -> Bool { left.value == right.value }
}

extension NestedArchive: Hashable where Value: Hashable {
  /// Hashes the value.
  public func hash(into hasher: inout Hasher) { hasher.combine(value) }
}
