/// One finished call to a store, for metrics. It never holds a key or a value.
public struct ArchiveOperation: Sendable {
  /// What was asked for. Later releases may add kinds.
  public struct Kind: Hashable, Sendable, CustomStringConvertible {
    /// One word, fit for a label.
    public let description: String
    let writes: Bool

    /// Loading or looking for some keys.
    public static let read = Kind(description: "read", writes: false)
    /// A listing, count, scan or index query.
    public static let list = Kind(description: "list", writes: false)
    /// A snapshot, with its closure.
    public static let snapshot = Kind(description: "snapshot", writes: false)
    /// A save, removal, batch or touch.
    public static let write = Kind(description: "write", writes: true)
    /// An update, with all runs of its closure.
    public static let update = Kind(description: "update", writes: true)
    /// A transaction, with all runs of its closure.
    public static let transaction = Kind(description: "transaction", writes: true)
    /// Work on a whole store, collection or index, such as a backup.
    public static let maintenance = Kind(description: "maintenance", writes: true)
  }

  /// What was asked for.
  public let kind: Kind
  /// How long it took, with its wait for a thread. A save's value is encoded before this starts.
  public let duration: Duration
  /// The size of the values that it loaded and wrote, before any layer.
  public let bytes: Int
  /// How often a closure had to run again.
  public let retries: Int
  /// False if it threw.
  public let succeeded: Bool
  /// Nil unless it threw an ``ArchiveError``.
  public let errorKind: ArchiveError.Kind?
}

extension Archives {
  /// Reports each finished call of any copy of this value to `handler`, on the caller's thread or task. Nil ends that.
  public func onOperation(_ handler: (@Sendable (ArchiveOperation) -> Void)?) { store.operations.setHandler(handler) }

  /// Reports each value that an index query of any copy of this value leaves out, because it cannot be decoded.
  ///
  /// `handler` gets the error that a load would throw, on whichever thread runs the query. Nil ends the reports.
  public func onSkippedValue(_ handler: (@Sendable (ArchiveError) -> Void)?) {
    store.operations.skipHandler.withLock { $0 = handler.map(Callback.init) }
  }
}
