/// A state that is another one, with something hidden or recorded.
protocol StateView: StoreSnapshot {
  var stored: any StoreSnapshot { get }
}

extension StoreSnapshot {
  /// The state below all views, for a look that is no part of what a transaction or an observer depends on.
  var unrecorded: any StoreSnapshot { (self as? any StateView)?.stored.unrecorded ?? self }
}
