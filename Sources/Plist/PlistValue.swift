import Foundation

/// A property list, or any value in one, as a tree in memory.
///
/// Equality is exact: text compares by its bytes and reals by their bits, except that every NaN equals every other.
public enum PlistValue: Sendable {
  /// The null value, which only the binary format can store.
  case null
  /// A Boolean value.
  case bool(Bool)
  /// An integer that fits `Int64`.
  case integer(Int64)
  /// An integer above `Int64.max`.
  case unsignedInteger(UInt64)
  /// A floating-point number.
  case real(Double)
  /// A point in time.
  case date(Date)
  /// A sequence of bytes.
  case data(Data)
  /// A text string.
  case string(String)
  /// A reference into a keyed archive's object table.
  case uid(UInt32)
  /// An ordered list of values.
  case array([PlistValue])
  /// A set, with its members in their stored order. Only the binary format can store it.
  case set([PlistValue])
  /// A collection of key-value pairs.
  case dictionary(PlistDictionary)

  /// Reads a binary, XML or OpenStep property list, detecting the format from the content.
  ///
  /// - Throws: An ``ArchiveError`` of the kind `corrupt` if the data is damaged or is not a property list, or `limit`
  ///   if it exceeds `limits`.
  /// - Complexity: O(*n*) in the size of the data. The whole tree is built in memory.
  public init(data: Data, limits: ArchiveLimits = ArchiveLimits()) throws {
    try limits.checkSize(data.count)
    self = try ByteView.lending(data) { bytes in
      switch DataFormat(detecting: bytes) {
      case .binary: try BinaryTreeReader.read(BinaryPlist(bytes), limits: limits)
      // White space alone is a valid `.strings` file without entries.
      case .empty where bytes.count > 0: .dictionary([:])
      case let format: try readText(bytes, as: format, limits: limits) { TreeBuilder() }
      }
    }
  }

  /// Reads a property list like ``init(data:limits:)``, but refuses blank text and a lone OpenStep value.
  ///
  /// A single quoted string is a valid OpenStep plist, so text that was never meant as one could be read as a string.
  /// This initialiser accepts OpenStep text only if its root is an array or a dictionary.
  ///
  /// - Throws: An ``ArchiveError`` of the kind `corrupt` if the data is damaged, is not a property list or is refused
  ///   as described, or `limit` if it exceeds `limits`.
  /// - Complexity: O(*n*) in the size of the data. The whole tree is built in memory.
  public init(document data: Data, limits: ArchiveLimits) throws {
    try self.init(data: data, limits: limits)
    let format = DataFormat(detecting: data)
    if format == .empty { throw format.notAPlistError }
    if format == .openStep, !isContainer { throw DataFormat.plainText.notAPlistError }
  }

  /// Returns the value as a property list in the given format.
  ///
  /// Dictionary keys are sorted, so equal values give equal bytes. In XML, dates are rounded down to whole seconds,
  /// because Foundation's readers refuse fractions.
  ///
  /// - Throws: An ``ArchiveError`` of the kind `limit` if the value exceeds `limits` or is too deep for the thread's
  ///   stack, or `unsupported` if the format cannot store it. No format stores a key that is a container. XML also
  ///   cannot store null, a set, a key that is not text, a date outside the years 0 to 9999, or a dictionary that would
  ///   be read back as a UID.
  /// - Complexity: O(*n*) in the size of the value, plus sorting each dictionary's keys.
  public func encoded(as format: ArchiveFormat, limits: ArchiveLimits = ArchiveLimits()) throws -> Data {
    switch format {
    case .binary: try BinaryTreeWriter.write(self, limits: limits)
    case .xml: try XMLPlistWriter.write(self, limits: limits)
    }
  }

  /// Returns the value as a property list in the given format if that can store it exactly, and otherwise as binary.
  ///
  /// - Throws: An ``ArchiveError`` of the kind `limit` if the value exceeds `limits` or is too deep for the thread's
  ///   stack, or `unsupported` if a dictionary key is a container.
  /// - Complexity: O(*n*) in the size of the value, plus sorting each dictionary's keys. Falling back to binary can
  ///   mean writing the value twice.
  public func encoded(preferring format: ArchiveFormat, limits: ArchiveLimits = ArchiveLimits()) throws -> Data {
    do {
      return try encoded(as: format == .xml && fractionalDateCount > 0 ? .binary : format, limits: limits)
    } catch let error as ArchiveError where error.kind == .unsupported {
      return try encoded(as: .binary, limits: limits)
    }
  }

  /// The value for `key`, or nil if this is not a dictionary or lacks the key.
  ///
  /// - Complexity: O(*n*), where *n* is the number of entries.
  public subscript(key: String) -> PlistValue? {
    if case .dictionary(let dictionary) = self { dictionary[key] } else { nil }
  }

  /// The text of a string value, or nil for any other value.
  public var string: String? {
    if case .string(let text) = self { text } else { nil }
  }

  package init(unsigned value: UInt64) {
    self = Int64(exactly: value).map(PlistValue.integer) ?? .unsignedInteger(value)
  }

  package var isContainer: Bool {
    switch self {
    case .array, .set, .dictionary: true
    default: false
    }
  }
}

extension PlistValue: Hashable {
  /// Returns whether two values are exactly equal. The order of a dictionary's entries is ignored.
  ///
  /// - Complexity: O(*n*) in the size of the values, plus sorting the keys of dictionaries whose orders differ.
  public static func == (left: PlistValue, right: PlistValue) -> Bool {
    switch (left, right) {
    case (.string(let a), .string(let b)): a.hasSameBytes(as: b)
    case (.null, .null): true
    case (.bool(let a), .bool(let b)): a == b
    case (.integer(let a), .integer(let b)): a == b
    case (.unsignedInteger(let a), .unsignedInteger(let b)): a == b
    case (.integer(let a), .unsignedInteger(let b)), (.unsignedInteger(let b), .integer(let a)): a == b
    case (.real(let a), .real(let b)): bits(a) == bits(b)
    case (.date(let a), .date(let b)): bits(a) == bits(b)
    case (.data(let a), .data(let b)): a == b
    case (.uid(let a), .uid(let b)): a == b
    case (.array(let a), .array(let b)), (.set(let a), .set(let b)): a == b
    case (.dictionary(let a), .dictionary(let b)): a == b
    default: false
    }
  }

  /// Feeds the value to a hasher.
  ///
  /// Every byte of text and data is hashed, so that a file cannot be crafted to have colliding keys. A dictionary
  /// contributes only its number of entries.
  ///
  /// - Complexity: O(*n*) in the size of the value.
  public func hash(into hasher: inout Hasher) {
    switch self {
    case .null: break
    case .bool(let value): hasher.combine(value)
    case .integer(let value): hasher.combine(value)
    case .unsignedInteger(let value): hasher.combine(value)
    case .real(let value): hasher.combine(Self.bits(value))
    case .date(let value): hasher.combine(Self.bits(value))
    case .data(let value): ByteView.lending(value) { $0.hash(into: &hasher) }
    case .string(let value): ByteView.lending(value) { $0.hash(into: &hasher) }
    case .uid(let value): hasher.combine(value)
    case .array(let values), .set(let values): hasher.combine(values)
    case .dictionary(let dictionary): hasher.combine(dictionary.count)
    }
  }

  /// An arbitrary but fixed order for dictionary keys that are not text. Comparing descriptions would be simpler, but
  /// describing a date can trap.
  func precedes(_ other: PlistValue) -> Bool {
    guard case .data(let own) = self, case .data(let others) = other else { return rank < other.rank }
    return own.lexicographicallyPrecedes(others)
  }

  private var rank: (kind: Int, bits: UInt64) {
    switch self {
    case .null: (0, 0)
    case .bool(let value): (1, value ? 1 : 0)
    case .integer(let value): (value < 0 ? 2 : 3, UInt64(bitPattern: value))
    case .unsignedInteger(let value): (3, value)
    case .real(let value): (4, Self.bits(value))
    case .date(let value): (5, Self.bits(value))
    case .uid(let value): (6, UInt64(value))
    case .data: (7, 0)
    case .string, .array, .set, .dictionary: (8, 0)
    }
  }

  /// The bit pattern by which dates are compared. Adding zero turns -0.0 into 0.0, which is the same instant.
  private static func bits(_ date: Date) -> UInt64 { bits(date.timeIntervalSinceReferenceDate + 0) }

  private static func bits(_ value: Double) -> UInt64 { (value.isNaN ? Double.nan : value).bitPattern }
}
