import StoreSupport

/// A family of reserved records, one for each key.
struct RecordFamily: Sendable {
  let prefix: String

  init(prefix: String) { self.prefix = prefix }

  init(_ name: String) { prefix = ReservedKey.packedPrefix + name + ":" }

  var all: KeyScan { KeyScan(prefix: prefix) }

  subscript(key: String) -> String { prefix + key }

  func key(of record: String) -> String { record.droppingBytes(prefix.utf8.count) }
}

extension String {
  /// `dropFirst` would count a separator and a combining mark after it as one character.
  package func droppingBytes(_ count: Int) -> String {
    ByteView.lending(self) { String(decoding: $0.buffer.dropFirst(count), as: UTF8.self) }
  }
}
