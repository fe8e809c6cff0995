/// Builds and takes apart the names of one kind of reserved record. Each name is `prefix` followed by a key.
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
