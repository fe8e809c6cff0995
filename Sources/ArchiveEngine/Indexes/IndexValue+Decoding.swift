// Decoding of index keys back into values. A stored index entry can be damaged, so these initialisers must cope with
// any bytes.

extension IndexValue {
  /// Returns nil, which is the default for a type that cannot be recreated from its index key.
  ///
  /// `counts(by:)` then loads one of the collection's values for each distinct index value, and gets the index value
  /// from the index's closure.
  public init?(indexKey: IndexKey) { nil }
}

extension IndexKey {
  /// The bytes after the first, or nil unless the first byte is `ordinary`.
  fileprivate var payload: ArraySlice<UInt8>? {
    let bytes = bytes
    return bytes.first == Self.ordinary ? bytes.dropFirst() : nil
  }

  /// Returns the payload's last eight bytes as a big-endian number, or nil unless the payload has `length` bytes.
  fileprivate func number(inPayloadOf length: Int) -> UInt64? {
    guard let payload, payload.count == length else { return nil }
    return payload.suffix(8).reduce(0) { $0 << 8 | UInt64($1) }
  }
}

extension String {
  /// Creates the string that an index key encodes, in Unicode's composed form, or returns nil if it encodes no string.
  public init?(indexKey: IndexKey) {
    guard var rest = indexKey.payload, rest.popLast() == 0, !rest.contains(0) else { return nil }
    var text: [UInt8] = []
    while let byte = rest.popFirst() {
      guard byte == 1 else {
        text.append(byte)
        continue
      }
      guard let escaped = rest.popFirst(), escaped <= 2 else { return nil }
      text.append(escaped - 1)
    }
    self.init(validating: text, as: UTF8.self)
  }
}

extension IndexValue where Self: FixedWidthInteger {
  /// Creates the integer that an index key encodes, or returns nil if it encodes no integer that fits this type.
  public init?(indexKey: IndexKey) {
    guard let number = indexKey.number(inPayloadOf: 9) else { return nil }
    let isNegative = indexKey.payload?.first == 0
    guard let value = isNegative ? Self(exactly: Int64(bitPattern: number)) : Self(exactly: number) else { return nil }
    self = value
  }
}

extension Double {
  /// Creates the number that an index key encodes, or returns nil if it encodes NaN or no floating-point number.
  public init?(indexKey: IndexKey) {
    guard let number = indexKey.number(inPayloadOf: 8) else { return nil }
    let signBit: UInt64 = 1 << 63
    self.init(bitPattern: number & signBit == 0 ? ~number : number & ~signBit)
  }
}

extension Float {
  /// Creates the number that an index key encodes, or returns nil if it encodes NaN or no number that a `Float` holds
  /// exactly.
  public init?(indexKey: IndexKey) {
    guard let value = Double(indexKey: indexKey) else { return nil }
    self.init(exactly: value)
  }
}

extension Decimal {
  /// Creates the decimal that an index key encodes, or returns nil if it encodes NaN or no decimal.
  public init?(indexKey: IndexKey) {
    guard var rest = indexKey.payload, let sign = rest.popFirst() else { return nil }
    if sign == 1, rest.isEmpty {
      self = .zero
      return
    }
    let content = sign == 0 ? rest.map(~) : Array(rest)
    guard content.count > 3, content.last == 0 else { return nil }
    let digits = String(decoding: content[2...].dropLast(), as: UTF8.self)
    let exponent = Int(content[0]) << 8 + Int(content[1]) - 1000 - digits.utf8.count
    guard digits.allSatisfy({ $0.isASCII && $0.isNumber }), let significand = Decimal(string: digits),
      (-128...127).contains(exponent)
    else { return nil }
    self.init(sign: sign == 0 ? .minus : .plus, exponent: exponent, significand: significand)
  }
}

extension Date {
  /// Creates the date that an index key encodes, or returns nil if it encodes no date.
  public init?(indexKey: IndexKey) {
    guard let interval = Double(indexKey: indexKey) else { return nil }
    self.init(timeIntervalSinceReferenceDate: interval)
  }
}

extension UUID {
  /// Creates the UUID that an index key encodes, or returns nil if it encodes no UUID.
  public init?(indexKey: IndexKey) {
    guard let text = String(indexKey: indexKey) else { return nil }
    self.init(uuidString: text)
  }
}

extension Bool {
  /// Creates the Boolean that an index key encodes, or returns nil if it encodes no Boolean.
  public init?(indexKey: IndexKey) {
    guard let payload = indexKey.payload, payload.count == 1 else { return nil }
    self = payload.first == 1
  }
}

extension IndexValue where Self: RawRepresentable, RawValue: IndexValue {
  /// Creates the value whose raw value an index key encodes, or returns nil if it encodes no valid raw value.
  public init?(indexKey: IndexKey) {
    guard let rawValue = RawValue(indexKey: indexKey) else { return nil }
    self.init(rawValue: rawValue)
  }
}

extension IndexPair {
  /// Creates the pair that an index key encodes, or returns nil if it does not split into a `First` and a `Second`.
  ///
  /// - Complexity: O(*n*²) at worst, where *n* is the key's length in bytes, since each possible split is tried.
  public init?(indexKey: IndexKey) {
    let bytes = indexKey.bytes
    // Only the first value's type knows where it ends, so try each place at which the second can start.
    for start in bytes.indices.dropFirst() where bytes[start] == IndexKey.ordinary {
      guard let first = First(indexKey: IndexKey(bytes: Array(bytes[..<start]))),
        let second = Second(indexKey: IndexKey(bytes: Array(bytes[start...])))
      else { continue }
      self.init(first, second)
      return
    }
    return nil
  }
}
