@_exported import Foundation
@_exported import Plist

/// A place that keeps bytes under keys. Programs use it through `Archives`.
///
/// `Archives` checks and normalises keys, and enforces read-only mode and closing, so a backend need not.
/// Methods may block, and are called from many threads at once. Three are required; ``capabilities`` says which
/// of the others a store has.
public protocol ArchiveStore: Sendable {
  /// The value under a key, or nil if there is none. A damaged value throws.
  func read(_ key: String) throws -> StoredValue?

  /// The keys in a range, in the order of their UTF-8 bytes. Fewer than the range's limit means that none follow.
  func keys(in range: KeyRange) throws -> [String]

  /// Checks the conditions and makes all changes, as one atomic and durable step.
  func apply(_ batch: StoreBatch) throws

  /// Whether a key has a value, damaged or not. By default this reads it.
  func contains(_ key: String) throws -> Bool

  /// An error for all damage that keeps values out of listings. By default there is none.
  ///
  /// `verify` and `copy` call it before they read, so it may examine the whole store.
  func unlistedDamage() throws -> [ArchiveError]

  /// The same for a move, which must not hold writers up. By default this calls ``unlistedDamage()``.
  ///
  /// Implement it if a long look at one state has a cost for them.
  func unlistedDamageInSteps() throws -> [ArchiveError]

  /// Gives up files and connections. By default this does nothing.
  func close() throws

  /// Gives up the file locks that the store holds between calls, because the app is about to be suspended.
  ///
  /// The store stays open: a call that is running, or that comes later, takes the locks again. By default this does
  /// nothing, which is right for a store that holds locks only during a call.
  func releaseLocks() throws

  /// Writes a consistent copy of the store to a new path. By default this throws.
  func backup(to path: String) throws

  /// Gives unused space back. By default this throws.
  func compact() throws

  /// What the store can do beyond the required methods. By default, nothing.
  var capabilities: StoreCapabilities { get }

  /// Lends one state, which later writes do not change. Other threads, and `body` itself, may write meanwhile.
  ///
  /// `body` runs once, and its first read fixes the state at the latest. If the state cannot be kept, its reads throw a `conflict` error.
  func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result

  /// The values under some keys in one state. By default this takes a snapshot.
  func read(_ keys: [String]) throws -> [StoredValue?]

  /// Keeps all other writers out, lends the latest state to `makeBatch`, and applies its batch.
  ///
  /// `makeBatch` may be called again if the store has to start over. If it throws, nothing is written.
  func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws

  /// False only while every state that this store has read had no reserved records.
  ///
  /// It is asked after each read, so it must be a mere look at a flag. By default it is true, which is always right,
  /// and costs a look for a deadline with each read.
  var mayHoldReservedRecords: Bool { get }

  /// False only while every state that this store has read lacked the record ``ReservedKey/moveMark``.
  ///
  /// This too must be a mere look at a flag. By default it is true, which is always right, and makes some reads look at
  /// one more record.
  var mayHaveMoveMark: Bool { get }

  /// Whether reading one key now would wait for no lock, server or system call. By default it would.
  ///
  /// If so, an `async` load stays on its caller's thread, which is several times faster.
  var readsAtOnce: Bool { get }

  /// Subscribes to changes, and creates nothing.
  ///
  /// Where a server cannot give any, throw `unsupported` with a `nativeCode`. Observers then poll.
  func hints() throws -> any StoreHints

  /// Whether each call is a round trip to a server, which other hosts use too. By default it is not.
  ///
  /// Such a store has ``StoreCapabilities/records``, checks ``StoreBatch/ranges``, and should throw ``FailedConditions``.
  /// Commits then take no exclusive write. A layer says true only if it passes all of that on.
  var isRemote: Bool { get }

  /// Lends one state to work that can run again. By default this takes a snapshot.
  ///
  /// A remote store need not keep the state: a read may throw a `conflict` error if anything read before has changed.
  func withTentativeSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result

  /// Keeps out the writers that could make a batch like `earlier` fail, and applies that of `makeBatch`.
  ///
  /// `makeBatch` gets one state, whose reads throw a `conflict` error if it cannot be kept. If the store hears nothing for
  /// much longer than `lease`, it lets the other writers in again. By default this is an exclusive write.
  func apply(
    reserving earlier: StoreBatch, for lease: Duration, _ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws
}

extension ArchiveStore {
  /// Reads the value to see whether there is one.
  public func contains(_ key: String) throws -> Bool { try read(key) != nil }

  /// Reports nothing.
  public func unlistedDamage() throws -> [ArchiveError] { [] }

  /// Looks at the whole store at once.
  public func unlistedDamageInSteps() throws -> [ArchiveError] { try unlistedDamage() }

  /// Does nothing.
  public func close() throws {}

  /// Does nothing, since by default a store holds no lock between calls.
  public func releaseLocks() throws {}

  /// Throws an `unsupported` error.
  public func backup(to path: String) throws {
    throw ArchiveError(.unsupported, "this backend has no backup of its own", remedy: "Copy the store to another one.")
  }

  /// Throws an `unsupported` error.
  public func compact() throws { throw ArchiveError(.unsupported, "this backend has nothing to compact") }

  /// None.
  public var capabilities: StoreCapabilities { [] }

  /// Throws an `unsupported` error.
  public func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    throw lacking(.snapshots)
  }

  /// Reads from a snapshot.
  public func read(_ keys: [String]) throws -> [StoredValue?] { try withSnapshot { try $0.read(keys) } }

  /// Throws an `unsupported` error.
  public func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    throw lacking(.exclusiveWrites)
  }

  /// True.
  public var mayHoldReservedRecords: Bool { true }

  /// Always true, so every read checks that the store has not moved.
  public var mayHaveMoveMark: Bool { true }

  /// False.
  public var readsAtOnce: Bool { false }

  /// Throws an `unsupported` error.
  public func hints() throws -> any StoreHints { throw lacking(.hints) }

  /// False.
  public var isRemote: Bool { false }

  /// Takes a snapshot.
  public func withTentativeSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try withSnapshot(body)
  }

  /// Keeps all other writers out.
  public func apply(
    reserving earlier: StoreBatch, for lease: Duration, _ makeBatch: (any StoreSnapshot) throws -> StoreBatch
  ) throws { try applyExclusively(makeBatch) }

  private func lacking(_ capability: StoreCapabilities) -> ArchiveError {
    ArchiveError(.unsupported, "\(Self.self) has no \(capability)")
  }
}

/// The bytes under a key, and which version of the value they are.
public struct StoredValue: Sendable {
  /// The bytes.
  public var data: Data
  /// What a condition names to require this version. A layer passes it through unchanged.
  public var revision: Revision
  /// Whether the store holds this as a plist value of its own; see ``StoreBatch/Change/isNative``.
  public var isNative = false

  /// Creates a value. By default the bytes are their own revision, which needs no bookkeeping.
  public init(_ data: Data, revision: Revision? = nil) {
    self.data = data
    self.revision = revision ?? Revision(token: data)
  }
}

/// One version of one key's value. Equal revisions mean equal bytes.
public struct Revision: Hashable, Sendable {
  /// Has a meaning only for the backend that made it.
  public let token: Data

  /// What a load hands on to the save that depends on this revision.
  package var attachment: (any AnyObject & Sendable)?

  /// Creates a revision.
  public init(token: Data) { self.token = token }

  /// Compares the tokens.
  public static func == (left: Revision, right: Revision) -> Bool { left.token == right.token }

  /// Hashes the token.
  public func hash(into hasher: inout Hasher) { hasher.combine(token) }
}
