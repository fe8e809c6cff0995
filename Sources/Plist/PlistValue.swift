import Foundation

/// A property list value. Equality is exact: text compares by bytes and reals by bits, except that NaN equals NaN.
public enum PlistValue: Sendable {
  /// Nothing. Only the binary format has it.
  case null
  /// True or false.
  case bool(Bool)
  /// An integer that fits `Int64`.
  case integer(Int64)
  /// An integer above `Int64.max`.
  case unsignedInteger(UInt64)
  /// A floating-point number.
  case real(Double)
  /// A point in time.
  case date(Date)
  /// Bytes.
  case data(Data)
  /// Text.
  case string(String)
  /// A reference into a keyed archive's object table.
  case uid(UInt32)
  /// Values in order.
  case array([PlistValue])
  /// A set, in its stored order. Only the binary format has it.
  case set([PlistValue])
  /// Values by key.
  case dictionary(PlistDictionary)

  /// Reads a binary, XML or OpenStep property list, told apart by content.
  public init(data: Data, limits: ArchiveLimits = ArchiveLimits()) throws {
    try limits.checkSize(data.count)
    self = try ByteView.lending(data) { bytes in
      switch DataFormat(detecting: bytes) {
      case .binary: try BinaryTreeReader.read(BinaryPlist(bytes), limits: limits)
      // A `.strings` file without entries.
      case .empty where bytes.count > 0: .dictionary([:])
      case let format: try readText(bytes, as: format, limits: limits) { TreeBuilder() }
      }
    }
  }

  /// Reads a property list, but not loose text. Any word is a valid OpenStep plist, so damage would pass for a string.
  public init(document data: Data, limits: ArchiveLimits) throws {
    try self.init(data: data, limits: limits)
    let format = DataFormat(detecting: data)
    if format == .empty { throw format.notAPlistError }
    if format == .openStep, !isContainer { throw DataFormat.plainText.notAPlistError }
  }

  /// Writes the value with sorted keys, so that equal values give equal bytes.
  ///
  /// XML has no null, sets or non-text keys, which throw. Its dates have whole seconds, as Foundation's readers demand.
  public func encoded(as format: ArchiveFormat, limits: ArchiveLimits = ArchiveLimits()) throws -> Data {
    switch format {
    case .binary: try BinaryTreeWriter.write(self, limits: limits)
    case .xml: try XMLPlistWriter.write(self, limits: limits)
    }
  }

  /// Writes the value in this format if that holds it exactly, and else as binary.
  public func encoded(preferring format: ArchiveFormat, limits: ArchiveLimits = ArchiveLimits()) throws -> Data {
    do {
      return try encoded(as: format == .xml && fractionalDateCount > 0 ? .binary : format, limits: limits)
    } catch let error as ArchiveError where error.kind == .unsupported {
      return try encoded(as: .binary, limits: limits)
    }
  }

  /// The value under `key`, if this is a dictionary that has it.
  public subscript(key: String) -> PlistValue? {
    if case .dictionary(let dictionary) = self { dictionary[key] } else { nil }
  }

  /// The text, if this is a string.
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
  /// Compares exactly; the order of a dictionary's entries does not count.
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

  /// Hashes every byte of text and data, so that keys cannot be chosen to collide.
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

  /// Some fixed order for the keys that are not text. Descriptions would not do: that of a date can trap.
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

  /// Adding zero removes the sign of a negative zero, which is the same instant.
  private static func bits(_ date: Date) -> UInt64 { bits(date.timeIntervalSinceReferenceDate + 0) }

  private static func bits(_ value: Double) -> UInt64 { (value.isNaN ? Double.nan : value).bitPattern }
}
