/// A value that is stored as data containing a whole keyed archive of its own.
///
/// Use it for files that nest archives in this way, as preferences and Terminal's themes do for colours.
public struct NestedArchive<Value>: Codable {
  /// The root value of the nested archive.
  public var value: Value
  /// What the nested archive had beyond the value's properties, to be written again by `encode(to:)`.
  private var leftovers: Leftovers?

  /// Creates a nested archive with this root value. Nothing is encoded until `encode(to:)` is called.
  public init(_ value: Value) { self.value = value }

  /// Decodes the stored data as an archive, creating only allowed types.
  ///
  /// Inside another archive, it uses that archive's ``Unarchiver`` and counts towards its limits. With any other
  /// decoder it uses the unarchiver under the `userInfo` key `.unarchiver`, or else a default one.
  ///
  /// - Throws: The decoder's error if the stored value is not data. Otherwise what ``Unarchiver`` throws for the nested
  ///   archive, such as `corrupt`, `disallowedClass`, `typeMismatch` or `limit`.
  /// - Complexity: Decodes the whole nested archive.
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

  /// Encodes the value as a binary archive, and writes that as data.
  ///
  /// Unknown fields that were loaded with the value are written again.
  ///
  /// - Throws: What ``Archiver`` throws for the value, such as `unsupported` or `limit`; `tooNew` if edits leave it
  ///   unclear where unknown fields belong; and the encoder's own errors.
  /// - Complexity: Encodes the whole nested archive in memory.
  public func encode(to encoder: any Encoder) throws {
    var archiver = (encoder as? ValueEncoder)?.session.options ?? Archiver()
    archiver.format = .binary
    let data = try archiver.encode(
      value, after: leftovers.map { Predecessors(replaced: $0) }, audit: (encoder as? ValueEncoder)?.session.audit)
    if let encoder = encoder as? ValueEncoder {
      try encoder.setArchive(data)
      return
    }
    var container = encoder.singleValueContainer()
    try container.encode(data)
  }
}

extension NestedArchive: Sendable where Value: Sendable {}

extension NestedArchive: Equatable where Value: Equatable {
  /// Returns whether two nested archives have equal values. Unknown fields are not compared.
  public static func == (left: Self, right: Self) -> Bool { left.value == right.value }
}

extension NestedArchive: Hashable where Value: Hashable {
  /// Hashes the root value.
  public func hash(into hasher: inout Hasher) { hasher.combine(value) }
}
