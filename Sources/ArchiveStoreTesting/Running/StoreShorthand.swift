import StoreSupport
import StoreWorkload

extension StoreBatch {
  /// A batch that sets each key to its bytes, or removes it for nil.
  init(_ changes: KeyValuePairs<String, Data?>, if conditions: [Condition] = []) {
    self.init(changes: changes.map { Change(key: $0, data: $1) }, conditions: conditions)
  }
}

extension StoreCapabilities {
  /// One reserved key of each kind, or none for a store without reserved records.
  var sampleRecords: [String] {
    contains(.reservedRecords) ? [ReservedKey.prefix + "r", ReservedKey.packedPrefix + "p"] : []
  }
}

extension ArchiveStore {
  func set(_ key: String, _ data: Data?) throws { try apply(StoreBatch([key: data])) }

  /// A store without exclusive writes gets a plain one.
  func apply(_ batch: StoreBatch, exclusively: Bool) throws {
    try exclusively && capabilities.contains(.exclusiveWrites) ? applyExclusively { _ in batch } : apply(batch)
  }

  /// False if the batch is refused with a conflict.
  func accepts(_ batch: StoreBatch) throws -> Bool { try tolerating(.conflict) { try apply(batch) } != nil }

  /// The condition that a key stays as it is now.
  func unchanged(_ key: String) throws -> StoreBatch.Condition { .init(key: key, revision: try read(key)?.revision) }
}

/// Nil if `body` throws an error of one of some kinds.
func tolerating<Value>(_ kinds: ArchiveError.Kind..., in body: () throws -> Value) throws -> Value? {
  do {
    return try body()
  } catch let error as ArchiveError where kinds.contains(error.kind) {
    return nil
  }
}

/// The error that `body` throws, if any.
func thrownError<Value>(by body: () throws -> Value) -> (any Error)? {
  do {
    _ = try body()
    return nil
  } catch {
    return error
  }
}

/// An error of a caller's closure, which a store has to pass on unchanged.
struct ClosureError: Error {}

extension Data {
  init(text: String) { self.init(text.utf8) }

  /// Bytes that do not compress. They are quick to make at any size, even without optimisation.
  init(noise count: Int, seed: UInt64) {
    var random = SeededGenerator(seed: seed)
    // An odd length, so that a shift by a power of two changes the bytes.
    let blockLength = Swift.min(count, 100_003)
    let words = (0...blockLength / 8).map { _ in random.next() }
    let block = words.withUnsafeBytes { Data($0.prefix(blockLength)) }
    self.init(capacity: count)
    while self.count < count { append(block.prefix(count - self.count)) }
  }
}

extension Data? {
  /// How a report shows a value.
  var summary: String {
    guard let data = self else { return "nothing" }
    if data.isEmpty { return "an empty value" }
    guard data.count <= 24 else {
      return "\(data.count) bytes (checksum \(String(CRC32C.checksum(of: data), radix: 16)))"
    }
    let isText = data.allSatisfy { (0x20..<0x7F).contains($0) }
    return isText ? "\"\(String(decoding: data, as: UTF8.self))\"" : "the bytes \(data.hex)"
  }
}

extension String {
  /// How a report shows a key.
  var quoted: String {
    let scalars = unicodeScalars
    guard scalars.count > 40 else { return "\"\(self)\"" }
    return "\"\(Substring(scalars.prefix(8)))…\(Substring(scalars.suffix(4)))\" (\(utf8.count) bytes)"
  }
}

extension [String] {
  /// How a report shows a list of keys.
  var quoted: String {
    let shown = prefix(5).map(\.quoted) + (count > 5 ? ["and \(count - 5) more"] : [])
    return "[" + shown.joined(separator: ", ") + "]"
  }
}
