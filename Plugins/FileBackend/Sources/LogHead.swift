import ArchiveBackendKit

/// Says which ``RecordLog`` counts, and how much of it. It is a reserved record with a file of its own, so it changes
/// together with the values of a batch, and is kept for snapshots as they are.
struct LogHead: Equatable {
  static let key = ReservedKey.packedPrefix

  /// The name of the log's files.
  let generation: String
  var length = 0
  /// The CRC-32C of so many bytes.
  var checksum: UInt32 = 0

  init(generation: String = Folder.uniqueName()) { self.generation = generation }

  /// Nil if both copies are damaged.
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

  /// The same line twice.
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
