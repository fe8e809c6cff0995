@_exported import KeyedArchive

/// A place that keeps bytes under keys. Programs use it through ``Archives``.
///
/// ``Archives`` checks and normalises keys, and enforces read-only mode and closing, so a backend need not.
/// Methods may block, and are called from many threads at once. Requirements added later will have defaults.
public protocol ArchiveStore: Sendable {
  /// The value under a key, or nil if there is none. A damaged value throws.
  func read(_ key: String) throws -> StoredValue?

  /// The keys in a range, in the order of their UTF-8 bytes. Fewer than the range's limit means that none follow.
  func keys(in range: KeyRange) throws -> [String]

  /// Checks the conditions and makes all changes, as one atomic and durable step.
  func apply(_ batch: StoreBatch) throws

  /// Whether a key has a value, damaged or not. By default this reads it.
  func contains(_ key: String) throws -> Bool

  /// An error for each value that is missing from listings because its key is damaged. By default there are none.
  func unlistedDamage() throws -> [ArchiveError]

  /// Gives up files and connections. By default this does nothing.
  func close() throws

  /// Writes a consistent copy of the store to a new path. By default this throws.
  func backup(to path: String) throws

  /// Gives unused space back. By default this throws.
  func compact() throws
}

extension ArchiveStore {
  /// Reads the value to see whether there is one.
  public func contains(_ key: String) throws -> Bool { try read(key) != nil }

  /// Reports nothing.
  public func unlistedDamage() throws -> [ArchiveError] { [] }

  /// Does nothing.
  public func close() throws {}

  /// Throws an `unsupported` error.
  public func backup(to path: String) throws {
    throw ArchiveError(.unsupported, "this backend has no backup of its own", remedy: "Copy the store to another one.")
  }

  /// Throws an `unsupported` error.
  public func compact() throws { throw ArchiveError(.unsupported, "this backend has nothing to compact") }
}

/// The bytes under a key, and which version of the value they are.
public struct StoredValue: Sendable {
  /// The bytes.
  public var data: Data
  /// What a condition names to require this version. A layer passes it through unchanged.
  public var revision: Revision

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

  /// Creates a revision.
  public init(token: Data) { self.token = token }
}
