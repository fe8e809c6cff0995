import StoreSupport
import Synchronization

/// The counts of one call, which the threads that work for it add to.
final class Meter: Sendable {
  private static let running = ThreadLocal<Meter>()

  let start: Duration
  let bytes = Atomic(0)
  let retries = Atomic(0)

  init(start: Duration) { self.start = start }

  /// That of the call that this thread is working for.
  static var current: Meter? { running.value }

  static func count(bytes: @autoclosure () -> Int) { running.value?.bytes.wrappingAdd(bytes(), ordering: .relaxed) }

  static func countRetry() { running.value?.retries.wrappingAdd(1, ordering: .relaxed) }

  func measuring<Result>(_ body: () throws -> Result) rethrows -> Result {
    try Self.running.withValue(self, body)
  }
}

extension Meter? {
  @inline(__always)
  func measuring<Result>(_ body: () throws -> Result) rethrows -> Result {
    guard let self else { return try body() }
    return try self.measuring(body)
  }
}

extension StoredValue {
  /// The bytes, for a caller that takes them without decoding.
  var countedData: Data {
    Meter.count(bytes: data.count)
    return DataEntry.unwrap(data) ?? data
  }
}
