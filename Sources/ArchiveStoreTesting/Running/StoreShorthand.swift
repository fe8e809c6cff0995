import StoreSupport
import StoreWorkload

extension StoreBatch {
  /// A batch that sets each key to its bytes, or removes it for nil.
  init(_ changes: KeyValuePairs<String, Data?>, if conditions: [Condition] = []) {
    self.init(changes: changes.map { Change(key: $0, data: $1) }, conditions: conditions)
  }
}

extension StoreCapabilities {
  /// One plain and one packed reserved key, or none for a store without reserved records.
  var sampleRecords: [String] {
    contains(.reservedRecords) ? [ReservedKey.prefix + "r", ReservedKey.packedPrefix + "p"] : []
  }
}

extension ArchiveStore {
  func set(_ key: String, _ data: Data?) throws { try apply(StoreBatch([key: data])) }

  /// Applies a batch with `applyExclusively` if `exclusively` is true and the store supports it, or else with `apply`.
  func apply(_ batch: StoreBatch, exclusively: Bool) throws {
    try exclusively && capabilities.contains(.exclusiveWrites) ? applyExclusively { _ in batch } : apply(batch)
  }

  /// Applies a batch, and returns whether it was accepted. Returns false if the store throws `conflict`.
  func accepts(_ batch: StoreBatch) throws -> Bool { try tolerating(.conflict) { try apply(batch) } != nil }

  /// Reads a key, and returns the condition that it stays as it is now.
  func unchanged(_ key: String) throws -> StoreBatch.Condition { .init(key: key, revision: try read(key)?.revision) }
}

/// Returns the result of `body`, or nil if it throws an `ArchiveError` of one of `kinds`. Other errors pass through.
func tolerating<Value>(_ kinds: ArchiveError.Kind..., in body: () throws -> Value) throws -> Value? {
  do {
    return try body()
  } catch let error as ArchiveError where kinds.contains(error.kind) {
    return nil
  }
}

/// Runs `body`, and returns the error that it throws, or nil if it succeeds.
func thrownError<Value>(by body: () throws -> Value) -> (any Error)? {
  do {
    _ = try body()
    return nil
  } catch {
    return error
  }
}

/// The error that a check throws from a closure, to see that the store passes it on unchanged.
struct ClosureError: Error {}

extension Data {
  init(text: String) { self.init(text.utf8) }

  /// Makes `count` pseudo-random bytes, which compress poorly. One block is repeated, so that even a large value is
  /// quick to make without optimisation.
  init(noise count: Int, seed: UInt64) {
    var random = SeededGenerator(seed: seed)
    // The block's length is odd, so that bytes which a store misplaces by a power of two compare as different.
    let blockLength = Swift.min(count, 100_003)
    let words = (0...blockLength / 8).map { _ in random.next() }
    let block = words.withUnsafeBytes { Data($0.prefix(blockLength)) }
    self.init(capacity: count)
    while self.count < count { append(block.prefix(count - self.count)) }
  }
}

extension Data? {
  /// The value as a failure report shows it: short text in quotes, short data in hex, or else length and checksum.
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
  /// The key as a failure report shows it: in quotes, and abbreviated if it is long.
  var quoted: String {
    let scalars = unicodeScalars
    guard scalars.count > 40 else { return "\"\(self)\"" }
    return "\"\(Substring(scalars.prefix(8)))…\(Substring(scalars.suffix(4)))\" (\(utf8.count) bytes)"
  }
}

extension [String] {
  /// The keys as a failure report shows them: the first five, and the number of the rest.
  var quoted: String {
    let shown = prefix(5).map(\.quoted) + (count > 5 ? ["and \(count - 5) more"] : [])
    return "[" + shown.joined(separator: ", ") + "]"
  }
}
