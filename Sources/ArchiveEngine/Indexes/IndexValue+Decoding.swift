// The way back from an index key to its value. Any bytes may arrive here, since a record can be damaged.

extension IndexValue {
  /// Nil. `counts(by:)` then loads one record for each value, and asks the index's closure.
  public init?(indexKey: IndexKey) { nil }
}

extension IndexKey {
  /// What follows the first byte, if that says that this is an ordinary value.
  fileprivate var payload: ArraySlice<UInt8>? {
    let bytes = bytes
    return bytes.first == Self.ordinary ? bytes.dropFirst() : nil
  }

  /// The last eight bytes of a payload that has `length`.
  fileprivate func number(inPayloadOf length: Int) -> UInt64? {
    guard let payload, payload.count == length else { return nil }
    return payload.suffix(8).reduce(0) { $0 << 8 | UInt64($1) }
  }
}

extension String {
  /// The text that has a key, in Unicode's composed form.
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
  /// The integer that has a key, if it fits this type.
  public init?(indexKey: IndexKey) {
    guard let number = indexKey.number(inPayloadOf: 9) else { return nil }
    let isNegative = indexKey.payload?.first == 0
    guard let value = isNegative ? Self(exactly: Int64(bitPattern: number)) : Self(exactly: number) else { return nil }
    self = value
  }
}

extension Double {
  /// The number that has a key.
  public init?(indexKey: IndexKey) {
    guard let number = indexKey.number(inPayloadOf: 8) else { return nil }
    let signBit: UInt64 = 1 << 63
    self.init(bitPattern: number & signBit == 0 ? ~number : number & ~signBit)
  }
}

extension Float {
  /// The number that has a key.
  public init?(indexKey: IndexKey) {
    guard let value = Double(indexKey: indexKey) else { return nil }
    self.init(exactly: value)
  }
}

extension Decimal {
  /// The number that has a key.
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
  /// The date that has a key.
  public init?(indexKey: IndexKey) {
    guard let interval = Double(indexKey: indexKey) else { return nil }
    self.init(timeIntervalSinceReferenceDate: interval)
  }
}

extension UUID {
  /// The UUID that has a key.
  public init?(indexKey: IndexKey) {
    guard let text = String(indexKey: indexKey) else { return nil }
    self.init(uuidString: text)
  }
}

extension Bool {
  /// The Boolean that has a key.
  public init?(indexKey: IndexKey) {
    guard let payload = indexKey.payload, payload.count == 1 else { return nil }
    self = payload.first == 1
  }
}

extension IndexValue where Self: RawRepresentable, RawValue: IndexValue {
  /// The value whose raw value has a key.
  public init?(indexKey: IndexKey) {
    guard let rawValue = RawValue(indexKey: indexKey) else { return nil }
    self.init(rawValue: rawValue)
  }
}

extension IndexPair {
  /// The pair that has a key.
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
