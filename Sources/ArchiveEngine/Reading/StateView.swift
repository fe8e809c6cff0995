/// A `StoreSnapshot` that wraps another one, in order to hide values, record reads or answer them from memory.
protocol StateView: StoreSnapshot {
  /// The wrapped snapshot.
  var stored: any StoreSnapshot { get }

  /// Implements `StoreSnapshot.hiddenKeys(in:)` for this view.
  func listHiddenKeys(in scan: KeyScan) throws -> [String]?

  /// Implements `StoreSnapshot.withoutRecording(_:)` for this view.
  func lendStored<Result>(to look: (any StoreSnapshot) throws -> Result) throws -> Result
}

extension StateView {
  func lendStored<Result>(to look: (any StoreSnapshot) throws -> Result) throws -> Result {
    try stored.withoutRecording(look)
  }

  package func prefetch(keys: [String], listings: [KeyScan], scans: [KeyScan]) {
    stored.prefetch(keys: keys, listings: listings, scans: scans)
  }
}

extension StoreSnapshot {
  /// Calls `look` with the state beneath all views. Its reads do not become dependencies of a transaction or an
  /// observer.
  func withoutRecording<Result>(_ look: (any StoreSnapshot) throws -> Result) throws -> Result {
    guard let view = self as? any StateView else { return try look(self) }
    return try view.lendStored(to: look)
  }

  /// Returns the keys in `scan` whose values this state hides, or nil if there are too many to list.
  ///
  /// A reader that answers from reserved records, such as index entries, needs these keys to leave out expired values.
  func hiddenKeys(in scan: KeyScan) throws -> [String]? {
    guard let view = self as? any StateView else { return [] }
    return try view.listHiddenKeys(in: scan)
  }
}
