import StoreSupport

/// The bytes of a log: a random name, and then an entry for each batch.
///
/// An entry is its length, the length's checksum, its changes and their checksum. All numbers are four bytes.
struct LogFormat {
  static var nameLength: Int { 36 }

  let mistake: Mistake?

  /// Returns the bytes of a new log. Its random name keeps handles from mistaking it for the log that they have read so
  /// far.
  func newLog(holding changes: [StoreBatch.Change]) -> Data { Data(UUID().uuidString.utf8) + entry(for: changes) }

  func entry(for changes: [StoreBatch.Change]) -> Data {
    var body = Data()
    for change in changes {
      let key = Data(change.key.utf8.prefix(mistake == .cutsLongKeys ? 255 : .max))
      let data = change.data.map { mistake == .countsLengthsInThreeBytes ? $0.prefix($0.count & 0xFF_FFFF) : $0 }
      // Zero stands for a removal.
      let lengthPlusOne = data.map { $0.isEmpty && mistake == .takesEmptyValuesForRemovals ? 0 : $0.count + 1 } ?? 0
      for part in [bytes(key.count), key, bytes(lengthPlusOne), data ?? Data()] { body.append(part) }
    }
    let length = bytes(body.count)
    return length + checksum(length) + body + checksum(body)
  }

  /// Removes the next entry from the front of `rest`, and returns its changes.
  ///
  /// Returns nil at the end of the log, and for an entry that a killed writer has left unfinished.
  func takeEntry(from rest: inout Data) throws -> [StoreBatch.Change]? {
    guard rest.count >= 8 else { return nil }
    guard checksum(rest.prefix(4)) == rest.dropFirst(4).prefix(4) else { return try damage() }
    let length = number(rest)
    guard rest.count >= length + 12 else { return nil }
    var body = rest.dropFirst(8).prefix(length)
    guard checksum(body) == rest.dropFirst(8 + length).prefix(4) else { return try damage() }
    rest = rest.dropFirst(length + 12)

    var changes: [StoreBatch.Change] = []
    while !body.isEmpty {
      let key = body.dropFirst(4).prefix(number(body))
      body = body.dropFirst(4 + key.count)
      let lengthPlusOne = number(body)
      let data = lengthPlusOne == 0 ? nil : body.dropFirst(4).prefix(lengthPlusOne - 1)
      body = body.dropFirst(4 + (data?.count ?? 0))
      changes.append(.init(key: String(decoding: key, as: UTF8.self), data: data))
    }
    return changes
  }

  private func damage() throws -> [StoreBatch.Change]? {
    if mistake == .takesDamageForTheEndOfTheLog { return nil }
    throw ArchiveError(.corrupt, "an entry of the log does not match its checksum")
  }

  private func bytes(_ number: Int) -> Data { withUnsafeBytes(of: UInt32(number).littleEndian) { Data($0) } }

  private func number(_ bytes: Data) -> Int {
    Int(UInt32(littleEndian: bytes.withUnsafeBytes { $0.loadUnaligned(as: UInt32.self) }))
  }

  private func checksum(_ data: Data) -> Data { bytes(Int(CRC32C.checksum(of: data))) }
}
