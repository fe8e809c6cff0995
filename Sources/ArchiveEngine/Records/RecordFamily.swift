import StoreSupport

/// A family of reserved records, one for each key.
struct RecordFamily: Sendable {
  let prefix: String

  init(prefix: String) { self.prefix = prefix }

  init(_ name: String) { prefix = ReservedKey.packedPrefix + name + ":" }

  var all: KeyScan { KeyScan(prefix: prefix) }

  subscript(key: String) -> String {
    ByteWriter.text(ofAtMost: prefix.utf8.count + key.utf8.count) { name in
      name.append(prefix)
      name.append(key)
    }
  }

  func key(of record: String) -> String { record.droppingBytes(prefix.utf8.count) }
}

extension String {
  func startsWithBytes(of prefix: String) -> Bool {
    let count = prefix.utf8.count
    return ByteView.lending(self) { $0.count >= count && $0.slice(0, count: count).equals(text: prefix) }
  }

  /// `dropFirst` would count a separator and a combining mark after it as one character.
  package func droppingBytes(_ count: Int) -> String {
    ByteView.lending(self) { String(decoding: $0.dropFirst(count).buffer, as: UTF8.self) }
  }
}
