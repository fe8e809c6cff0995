#if Encryption
  import ArchiveBackendKit

  /// The keys at hand. Those of a file follow it, so that they can be rotated under a running program.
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

    /// The keys as they were last read. Never empty.
    var known: [EncryptionKey] { file?.withLock { $0.keys } ?? fixedKeys }

    /// The keys as the file has them now. Each commit asks for these.
    func latest() throws -> [EncryptionKey] {
      try file?.withLock { try $0.refresh() }
      return known
    }

    /// The keys of at most a millisecond ago, for reads.
    func recent() throws -> [EncryptionKey] {
      if let file { try throttle.check { try file.withLock { try $0.refresh() } } }
      return known
    }
  }
#endif
