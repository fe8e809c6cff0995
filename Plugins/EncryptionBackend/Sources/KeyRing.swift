#if Encryption
  import ArchiveBackendKit

  /// The keys at hand. Those of a file follow it, so that they can be rotated under a running program.
  final class KeyRing: Sendable {
    private struct State {
      var keys: [EncryptionKey]
      var status: FileStatus?
      var nextLook = ContinuousClock.now
    }

    private let path: String?
    private let state: Monitor<State>

    init(_ keys: [EncryptionKey]) throws {
      guard !keys.isEmpty else { throw ArchiveError(.configuration, "no encryption key was given") }
      path = nil
      state = Monitor(State(keys: keys))
    }

    init(file: String) throws {
      path = file
      state = Monitor(State(keys: try Self.read(file)))
    }

    /// The keys as they were last read. Never empty.
    var known: [EncryptionKey] { state.withLock { $0.keys } }

    /// The keys of at most a tenth of a second ago, or with `atOnce` of now.
    func current(atOnce: Bool = false) throws -> [EncryptionKey] {
      try state.withLock { state in
        guard let path, atOnce || state.nextLook < .now else { return state.keys }
        // A pipe can be read only once, and a file may be removed once the program has it.
        if let status = try FileStatus(of: path), status.isRegular, status != state.status {
          do {
            let isSettled = status.isSettled
            (state.keys, state.status) = (try Self.read(path), isSettled ? status : nil)
          } catch {
            // Within a second of a change, someone may still be writing it.
            guard try FileStatus(of: path)?.age ?? 0 < 1 else { throw error }
          }
        }
        state.nextLook = .now + .milliseconds(100)
        return state.keys
      }
    }

    private static func read(_ path: String) throws -> [EncryptionKey] {
      var place = "the key file \(path)"
      do {
        let data = try OpenFile(existing: path).drain(limits: ArchiveLimits(maxSize: 1 << 20))
        guard let text = String(validating: data, as: UTF8.self), !data.contains(0) else {
          throw ArchiveError(.configuration, "it is not UTF-8 text", remedy: "Save it as UTF-8.")
        }
        let lines = text.replacing("\u{FEFF}", with: "").split(
          omittingEmptySubsequences: false, whereSeparator: \.isNewline)
        let keys = try zip(1..., lines.map { $0.prefix { $0 != "#" } }).filter { !$1.allSatisfy(\.isWhitespace) }.map {
          number, line in
          place = "line \(number) of the key file \(path)"
          return try EncryptionKey(line: String(line))
        }
        guard !keys.isEmpty else {
          throw ArchiveError(.configuration, "it has no key", remedy: "Add one with archivectl keygen.")
        }
        return keys
      } catch var error as ArchiveError {
        (error.kind, error.message) = (.configuration, "\(place): \(error.message)")
        throw error
      }
    }
  }
#endif
