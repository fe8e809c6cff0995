/// The metrics of one finished call to a store, as passed to the handler of ``Archives/onOperation(_:)``.
///
/// It never contains a key or a value.
public struct ArchiveOperation: Sendable {
  /// A category of call. Later releases may add kinds.
  public struct Kind: Hashable, Sendable, CustomStringConvertible {
    /// The kind's name in one word, suitable for a metric's label.
    public let description: String
    /// Whether `async` calls of this kind wait in the store's queue for writes instead of its queue for reads.
    let writes: Bool

    /// A load or lookup of particular keys.
    public static let read = Kind(description: "read", writes: false)
    /// A listing, count, scan or index query.
    public static let list = Kind(description: "list", writes: false)
    /// A snapshot, including the time spent in its closure.
    public static let snapshot = Kind(description: "snapshot", writes: false)
    /// A save, removal, batch or touch.
    public static let write = Kind(description: "write", writes: true)
    /// An update, or a query's `updateAll` or `removeAll`, including all runs of its closure.
    public static let update = Kind(description: "update", writes: true)
    /// A transaction, including all runs of its closure.
    public static let transaction = Kind(description: "transaction", writes: true)
    /// Work on a whole store, collection or index, such as a backup.
    public static let maintenance = Kind(description: "maintenance", writes: true)
  }

  /// The category of the call.
  public let kind: Kind
  /// How long the call took, including any wait for a thread. It excludes a save's encoding, which happens earlier.
  public let duration: Duration
  /// The total size of the values that the call loaded and wrote, before compression or any other layer.
  public let bytes: Int
  /// How many times the closure of an update or a transaction had to run again.
  public let retries: Int
  /// Whether the call returned without throwing.
  public let succeeded: Bool
  /// The kind of ``ArchiveError`` that the call threw, or nil if it succeeded or threw another type of error.
  public let errorKind: ArchiveError.Kind?
}

extension Archives {
  /// Sets a handler that receives the metrics of each finished call, or removes it if `handler` is nil.
  ///
  /// The handler applies to all copies of this value, and replaces any earlier one. It runs on the thread or task that
  /// made the call, before the call returns.
  public func onOperation(_ handler: (@Sendable (ArchiveOperation) -> Void)?) { store.operations.setHandler(handler) }

  /// Sets a handler for values that a query leaves out because they cannot be decoded, or removes it if `handler` is
  /// nil.
  ///
  /// The handler applies to all copies of this value, and replaces any earlier one. It gets the error that loading the
  /// value would throw, on whichever thread runs the query. Without a handler, the first error of each kind is printed
  /// as a warning on standard error.
  public func onSkippedValue(_ handler: (@Sendable (ArchiveError) -> Void)?) {
    store.operations.skipHandler.withLock { $0 = handler.map(Callback.init) }
  }
}
