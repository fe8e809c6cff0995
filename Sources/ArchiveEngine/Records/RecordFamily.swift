import StoreSupport

/// A family of reserved records, one for each key or for each key and time.
struct RecordFamily: Sendable {
  let prefix: String

  init(_ name: String) { prefix = ReservedKey.prefix + name + ":" }

  var all: KeyScan { KeyScan(prefix: prefix) }

  subscript(key: String) -> String { prefix + key }

  /// These sort by time, which must not be negative.
  subscript(time: Int64, key: String) -> String { prefix + Data(numbers: time).hex + " " + key }

  func contains(_ record: String) -> Bool { record.utf8.starts(with: prefix.utf8) }

  func key(of record: String) -> String { record.droppingBytes(prefix.utf8.count) }

  func timeAndKey(of record: String) -> (time: Int64, key: String) {
    let digits = String(decoding: record.utf8.dropFirst(prefix.utf8.count).prefix(16), as: UTF8.self)
    return (Int64(digits, radix: 16) ?? 0, record.droppingBytes(prefix.utf8.count + 17))
  }
}

extension Data {
  /// Eight big-endian bytes each.
  init(numbers: Int64...) { self.init(numbers.flatMap { UInt64(bitPattern: $0).bigEndianBytes }) }

  /// Nil unless this is `count` numbers, none of them negative.
  func number(_ position: Int = 0, of count: Int = 1) -> Int64? {
    guard self.count == count * 8 else { return nil }
    let number = ByteView.lending(self) { $0.load(Int64.self, at: position * 8).bigEndian }
    return number < 0 ? nil : number
  }
}

extension UInt64 {
  var bigEndianBytes: [UInt8] { withUnsafeBytes(of: bigEndian, Array.init) }
}

extension String {
  /// `dropFirst` would count a separator and a combining mark after it as one character.
  package func droppingBytes(_ count: Int) -> String {
    ByteView.lending(self) { String(decoding: $0.buffer.dropFirst(count), as: UTF8.self) }
  }
}
