/// A state that is another one, with something hidden or recorded.
protocol StateView: StoreSnapshot {
  var stored: any StoreSnapshot { get }

  /// See ``StoreSnapshot/hiddenKeys(in:)``.
  func listHiddenKeys(in scan: KeyScan) throws -> [String]?
}

extension StateView {
  package func prefetch(keys: [String], listings: [KeyScan], scans: [KeyScan]) {
    stored.prefetch(keys: keys, listings: listings, scans: scans)
  }
}

extension StoreSnapshot {
  /// The state below all views, for a look that is no part of what a transaction or an observer depends on.
  var unrecorded: any StoreSnapshot { (self as? any StateView)?.stored.unrecorded ?? self }

  /// The keys whose values this state hides, for a reader that goes by reserved records. Nil if they are too many to list.
  func hiddenKeys(in scan: KeyScan) throws -> [String]? {
    guard let view = self as? any StateView else { return [] }
    return try view.listHiddenKeys(in: scan)
  }
}
