import ArchiveBackendKit

/// Names the current generation of the ``RecordLog``, and says how much of it is committed.
///
/// The head is a reserved record with a file of its own. It therefore changes atomically with the values of a batch,
/// and writers keep its old version for open snapshots just as they keep old values.
struct LogHead: Equatable {
  static let key = ReservedKey.packedPrefix

  /// The name of the log's files.
  let generation: String
  var length = 0
  /// The CRC-32C of the first `length` bytes of the log.
  var checksum: UInt32 = 0

  init(generation: String = Folder.uniqueName()) { self.generation = generation }

  /// Parses a stored head, which holds the same line twice. Returns nil if both lines are damaged.
  init?(_ record: Data) {
    let half = record.count / 2
    guard let head = Self(line: record.prefix(half)) ?? Self(line: record.suffix(half)) else { return nil }
    self = head
  }

  private init?(line: Data) {
    let fields = String(decoding: line.dropLast(), as: UTF8.self).split(separator: " ")
    guard fields.count == 4, fields[0].allSatisfy({ $0.isLetter || $0.isNumber }), let length = Int(fields[1]),
      length >= 0, let checksum = UInt32(fields[2])
    else { return nil }
    generation = String(fields[0])
    self.length = length
    self.checksum = checksum
    guard self.line == line else { return nil }
  }

  /// The bytes to store: the same checksummed line twice, so that the head survives damage to one of them.
  var record: Data { line + line }

  mutating func extend(by bytes: Data) {
    length += bytes.count
    checksum = CRC32C.checksum(of: bytes, after: checksum)
  }

  private var line: Data {
    let text = "\(generation) \(length) \(checksum)"
    return Data("\(text) \(CRC32C.checksum(of: Data(text.utf8)))\n".utf8)
  }
}
