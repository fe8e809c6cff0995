/// A state that is another one, with something hidden or recorded.
protocol StateView: StoreSnapshot {
  var stored: any StoreSnapshot { get }

  /// See ``StoreSnapshot/hiddenKeys(in:)``.
  func listHiddenKeys(in scan: KeyScan) throws -> [String]?

  /// See ``StoreSnapshot/withoutRecording(_:)``.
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
  /// Lends the state below all views, for a look that is no part of what a transaction or an observer depends on.
  func withoutRecording<Result>(_ look: (any StoreSnapshot) throws -> Result) throws -> Result {
    guard let view = self as? any StateView else { return try look(self) }
    return try view.lendStored(to: look)
  }

  /// The keys whose values this state hides, for a reader that goes by reserved records. Nil if they are too many to list.
  func hiddenKeys(in scan: KeyScan) throws -> [String]? {
    guard let view = self as? any StateView else { return [] }
    return try view.listHiddenKeys(in: scan)
  }
}
