#if Encryption
  import ArchiveBackendKit

  /// The encryption keys that an ``EncryptionTransform`` can use: either a fixed list, or those of a ``KeyFile``.
  ///
  /// A key file is read again when it changes, so that keys can be rotated while the program runs.
  final class KeyRing: Sendable {
    private let file: Monitor<KeyFile>?
    private let fixedKeys: [EncryptionKey]
    private let throttle = Throttle()

    init(_ keys: [EncryptionKey]) throws {
      guard !keys.isEmpty else { throw ArchiveError(.configuration, "no encryption key was given") }
      file = nil
      fixedKeys = keys
    }

    init(file path: String) throws {
      file = Monitor(try KeyFile(path: path))
      fixedKeys = []
    }

    /// The keys as they were last read, without checking the file. There is always at least one.
    var known: [EncryptionKey] { file?.withLock { $0.keys } ?? fixedKeys }

    /// Checks the key file for changes, and returns the current keys. Each commit calls this.
    func latest() throws -> [EncryptionKey] {
      try file?.withLock { try $0.refresh() }
      return known
    }

    /// Returns the keys like `latest()`, but checks the file at most once a millisecond, to keep reads fast.
    func recent() throws -> [EncryptionKey] {
      if let file { try throttle.check { try file.withLock { try $0.refresh() } } }
      return known
    }
  }
#endif
