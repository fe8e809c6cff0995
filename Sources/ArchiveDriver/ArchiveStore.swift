@_exported import Foundation
@_exported import Plist

/// The protocol that a storage backend implements: a map from string keys to bytes.
///
/// Programs do not call a store directly, but through `Archives`. That type checks and normalises keys, and enforces
/// read-only mode and closing, so a backend need not. Methods may block, and are called from many threads at once.
///
/// Only three methods are required: reading one key, listing keys and applying a batch. The rest have defaults, and
/// ``capabilities`` declares which optional features a store has.
///
/// Any method may throw an `ArchiveError` of the kind `storage` when the disk or server fails, provided that nothing
/// was written. An error of another type reaches the program wrapped in a `storage` error.
public protocol ArchiveStore: Sendable {
  /// Returns the value under a key, or nil if there is none.
  ///
  /// - Throws: A `corrupt` error if the value is damaged. Never return nil for a damaged value.
  func read(_ key: String) throws -> StoredValue?

  /// Returns one page of users' keys, in the order of their UTF-8 bytes.
  ///
  /// Return fewer keys than the range's limit only if no more follow, since callers take a short page for the last one.
  ///
  /// - Throws: A `storage` error if the disk or server fails.
  func keys(in range: KeyRange) throws -> [String]

  /// Checks a batch's conditions and makes all its changes, as one atomic and durable step.
  ///
  /// - Throws: A `conflict` error if a condition does not hold, `storage` if the write failed and nothing was written,
  ///   or `outcomeUnknown` if the store cannot tell whether it was written.
  func apply(_ batch: StoreBatch) throws

  /// Returns whether a key has a value, even a damaged one.
  ///
  /// - Throws: A `storage` error if the disk or server fails. The default implementation reads the value, and so also
  ///   throws `corrupt` if the value is damaged.
  func contains(_ key: String) throws -> Bool

  /// Returns an error for each piece of damage that hides keys from listings, such as an unreadable database page.
  ///
  /// `verify` and `copy` call this method before they read, so it may take the time to examine the whole store. The
  /// default implementation returns an empty array.
  ///
  /// - Throws: An error if the store cannot be examined at all: `storage` if the disk or server fails, or `corrupt` if
  ///   the store is too damaged to open. Damage that the examination finds is returned, not thrown.
  func unlistedDamage() throws -> [ArchiveError]

  /// Returns an error for each piece of damage that hides keys from listings, without delaying writers during the
  /// search.
  ///
  /// A move, an export and a comparison call this method, since other programs may keep writing meanwhile. Implement it
  /// if holding one snapshot for a long time slows writers down. The default implementation calls ``unlistedDamage()``.
  ///
  /// - Throws: An error if the store cannot be examined at all, as for ``unlistedDamage()``. Damage that the
  ///   examination finds is returned, not thrown.
  func unlistedDamageInSteps() throws -> [ArchiveError]

  /// Releases the store's files and connections.
  ///
  /// The default implementation does nothing.
  ///
  /// - Throws: A `storage` error if a file or connection cannot be released.
  func close() throws

  /// Gives up the file locks that the store holds between calls, because the app is about to be suspended.
  ///
  /// The store stays open: a call that is running, or that comes later, takes the locks again. By default this does
  /// nothing, which is right for a store that holds locks only during a call.
  ///
  /// - Throws: A `storage` error if a lock cannot be released.
  func releaseLocks() throws

  /// Writes a consistent copy of the whole store to a path that does not exist yet.
  ///
  /// - Throws: An `unsupported` error by default. A store that implements this declares ``StoreCapabilities/backup``.
  func backup(to path: String) throws

  /// Returns the store's unused space to the system.
  ///
  /// - Throws: An `unsupported` error by default. A store that implements this declares
  ///   ``StoreCapabilities/compaction``.
  func compact() throws

  /// The optional features that this store implements. By default there are none.
  var capabilities: StoreCapabilities { get }

  /// Calls `body` with a snapshot: one state of the store, which later writes do not change.
  ///
  /// `body` runs once. Other threads, and `body` itself, may write to the store meanwhile. The store may choose the
  /// state as late as the snapshot's first read. If it cannot keep that state, the snapshot's reads throw a `conflict`
  /// error.
  ///
  /// - Throws: Whatever `body` throws. The default implementation throws `unsupported`. A store that implements this
  ///   method declares ``StoreCapabilities/snapshots``.
  func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result

  /// Returns the values under several keys, in the order of the keys and all from one state of the store.
  ///
  /// The default implementation takes a snapshot and reads from that.
  ///
  /// - Throws: A `corrupt` error if one of the values is damaged.
  func read(_ keys: [String]) throws -> [StoredValue?]

  /// Locks out all other writers, calls `makeBatch` with the latest state, and applies the batch that it returns.
  ///
  /// Readers must be able to go on meanwhile. `makeBatch` may be called again if the store has to start over.
  ///
  /// - Throws: Whatever `makeBatch` throws, in which case nothing is written, and the errors of applying a batch. The
  ///   default implementation throws `unsupported`. A store that implements this method declares
  ///   ``StoreCapabilities/exclusiveWrites``.
  func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws

  /// Whether any state that this store has read so far may have contained reserved records (see ``ReservedKey``).
  ///
  /// While this is false, ArchiveKit skips looking up a deadline for each value that it reads. It checks the property
  /// after every read, so the getter must do no more than load a flag. The default is true, which is always correct but
  /// costs that lookup.
  var mayHoldReservedRecords: Bool { get }

  /// Whether any state that this store has read so far may have contained the reserved record ``ReservedKey/moveMark``.
  ///
  /// While this is false, ArchiveKit skips checking whether the store has moved. The getter must do no more than load a
  /// flag. The default is true, which is always correct but makes some reads fetch one more reserved record.
  var mayHaveMoveMark: Bool { get }

  /// Whether reading one key right now would wait for no lock, server or system call.
  ///
  /// If this is true, an `async` load stays on its caller's thread instead of going to a background thread, which is
  /// several times faster. The default is false.
  var readsAtOnce: Bool { get }

  /// Subscribes to notifications that the store may have changed, which wake observers.
  ///
  /// Subscribing must not create the store.
  ///
  /// - Throws: An `unsupported` error by default. If a particular server cannot send notifications, throw `unsupported`
  ///   with a `nativeCode`. Observers then poll.
  func hints() throws -> any StoreHints

  /// Whether each call is a round trip to a server that other hosts use too. The default is false.
  ///
  /// A remote store must declare ``StoreCapabilities/records`` and check ``StoreBatch/ranges``, and should report a
  /// refused batch with ``FailedConditions``. In return, commits do not take the exclusive write lock. A layer may
  /// return true only if it passes the capabilities, the range conditions and those reports through.
  var isRemote: Bool { get }

  /// Calls `body` with a snapshot that the store need not keep, for work that can be retried.
  ///
  /// This saves a remote store from holding a snapshot open on the server: any read may throw a `conflict` error if
  /// something that `body` read earlier has changed. The default implementation takes an ordinary snapshot.
  ///
  /// - Throws: Whatever `body` throws.
  func withTentativeSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result

  /// Locks out only the writers that could conflict with an earlier batch, and applies the batch that `makeBatch`
  /// returns.
  ///
  /// ArchiveKit calls this on a remote store to retry work that keeps losing to other writers. The default
  /// implementation locks out all writers, with ``applyExclusively(_:)``.
  ///
  /// - Parameters:
  ///   - earlier: A batch like the one to come. The store locks out the writers that could make it fail.
  ///   - lease: If the store hears nothing from this client for much longer than this, it lets other writers in again.
  ///   - makeBatch: Builds the batch from one state, whose reads throw a `conflict` error if the store cannot keep it.
  /// - Throws: Whatever `makeBatch` throws, and the errors of applying a batch.
  func apply(
    reserving earlier: StoreBatch, for lease: Duration, _ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws
}

extension ArchiveStore {
  /// Returns whether a key has a value, by reading the whole value.
  ///
  /// - Throws: Whatever that read throws, such as `corrupt` for a damaged value.
  public func contains(_ key: String) throws -> Bool { try read(key) != nil }

  /// Returns an empty array, for a store in which damage cannot hide keys from a listing.
  public func unlistedDamage() throws -> [ArchiveError] { [] }

  /// Returns the result of `unlistedDamage()`, which may examine the whole store in one pass.
  ///
  /// - Throws: Whatever `unlistedDamage()` throws.
  public func unlistedDamageInSteps() throws -> [ArchiveError] { try unlistedDamage() }

  /// Does nothing, for a store that has no files or connections to release.
  public func close() throws {}

  /// Does nothing, since by default a store holds no lock between calls.
  public func releaseLocks() throws {}

  /// Throws an `unsupported` error, since the store has no backup of its own.
  public func backup(to path: String) throws {
    throw ArchiveError(.unsupported, "this backend has no backup of its own", remedy: "Copy the store to another one.")
  }

  /// Throws an `unsupported` error, since the store cannot be compacted.
  public func compact() throws { throw ArchiveError(.unsupported, "this backend has nothing to compact") }

  /// The empty set: the store implements only the required methods.
  public var capabilities: StoreCapabilities { [] }

  /// Throws an `unsupported` error, since the store has no snapshots.
  public func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    throw lacking(.snapshots)
  }

  /// Reads several keys from one snapshot.
  ///
  /// - Throws: An `unsupported` error if the store has no snapshots, and the errors of the snapshot's reads.
  public func read(_ keys: [String]) throws -> [StoredValue?] { try withSnapshot { try $0.read(keys) } }

  /// Throws an `unsupported` error, since the store cannot lock out other writers.
  public func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    throw lacking(.exclusiveWrites)
  }

  /// Always true, so ArchiveKit never assumes that this store has no expired values.
  public var mayHoldReservedRecords: Bool { true }

  /// Always true, so reads check that the store has not moved.
  public var mayHaveMoveMark: Bool { true }

  /// Always false, so `async` loads run on a background thread.
  public var readsAtOnce: Bool { false }

  /// Throws an `unsupported` error, since the store has no change notifications.
  public func hints() throws -> any StoreHints { throw lacking(.hints) }

  /// Always false: the store is treated as local.
  public var isRemote: Bool { false }

  /// Calls `body` with an ordinary snapshot.
  ///
  /// - Throws: Whatever `body` throws, or an `unsupported` error if the store has no snapshots.
  public func withTentativeSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try withSnapshot(body)
  }

  /// Locks out all other writers with `applyExclusively(_:)`, ignoring `earlier` and `lease`.
  ///
  /// - Throws: Whatever `applyExclusively(_:)` throws, which is `unsupported` if the store has no exclusive writes.
  public func apply(
    reserving earlier: StoreBatch, for lease: Duration, _ makeBatch: (any StoreSnapshot) throws -> StoreBatch
  ) throws { try applyExclusively(makeBatch) }

  private func lacking(_ capability: StoreCapabilities) -> ArchiveError {
    ArchiveError(.unsupported, "\(Self.self) has no \(capability)")
  }
}

/// The bytes that a store holds under a key, with the revision that identifies this version of them.
public struct StoredValue: Sendable {
  /// The stored bytes.
  public var data: Data
  /// The version of the value, which a ``StoreBatch/Condition`` can require. A layer passes it through unchanged.
  public var revision: Revision
  /// Whether the store holds this as a plist value instead of opaque bytes; see ``StoreBatch/Change/isNative``.
  public var isNative = false

  /// Creates a stored value.
  ///
  /// If `revision` is nil, the bytes serve as their own revision, so the backend need not keep track of versions.
  public init(_ data: Data, revision: Revision? = nil) {
    self.data = data
    self.revision = revision ?? Revision(token: data)
  }
}

/// An identifier for one version of one key's value, for conditional writes. Equal revisions mean equal bytes.
public struct Revision: Hashable, Sendable {
  /// The opaque identifier, which only the backend that made it can interpret.
  public let token: Data

  /// The fields of the loaded value that its model did not know, so that a save conditional on this revision can write
  /// them back. Equality and hashing ignore it.
  package var attachment: (any AnyObject & Sendable)?

  /// Creates a revision from a backend's token. The backend must never reuse a token for other bytes under the same
  /// key.
  public init(token: Data) { self.token = token }

  /// Returns whether two revisions have the same token.
  public static func == (left: Revision, right: Revision) -> Bool { left.token == right.token }

  /// Hashes the token.
  public func hash(into hasher: inout Hasher) { hasher.combine(token) }
}
