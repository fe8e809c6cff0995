import StoreSupport
import Synchronization

/// Collects the metrics of one call for its `ArchiveOperation`. Every thread that works for the call adds to them.
final class Meter: Sendable {
  private static let running = ThreadLocal<Meter>()

  let start: Duration
  let bytes = Atomic(0)
  let retries = Atomic(0)

  init(start: Duration) { self.start = start }

  /// The meter of the call that this thread is working for, if that call is being measured.
  static var current: Meter? { running.value }

  static func count(bytes: @autoclosure () -> Int) { running.value?.bytes.wrappingAdd(bytes(), ordering: .relaxed) }

  static func countRetry() { running.value?.retries.wrappingAdd(1, ordering: .relaxed) }

  /// Runs `body` with this as the thread's current meter.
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
  /// The value's bytes for `loadData`, without any `DataEntry` wrapper. Getting them adds their size to the current
  /// meter.
  var countedData: Data {
    Meter.count(bytes: data.count)
    return DataEntry.unwrap(data) ?? data
  }
}
