import CSystemCallTrap
import StoreSupport

/// Intercepts the system calls on the files of one folder, and lets a closure allow, fake or fail each of them.
///
/// It uses seccomp, which is below every library, so it sees the calls of ArchiveKit, Foundation and a C database
/// alike. A seccomp filter cannot be removed from a thread, which is why only a helper process uses this.
final class SystemCallTrap: Sendable {
  struct Call {
    /// What the call does. `archivekit_effect` in `CSystemCallTrap` explains the cases.
    enum Effect { case looks, changes, writes, syncs, syncsAll, syncsMap }

    let name: String
    let effect: Effect
    /// The file's path relative to the folder. It is empty for the folder itself.
    let path: String
    /// The `/proc/self/fd` path of the call's descriptor, which reaches the file even after it has been unlinked.
    let openFile: String
    fileprivate let raw: archivekit_call

    var description: String { path.isEmpty ? "\(name) of the folder" : "\(name) of \(path)" }

    /// Whether a write returns only when it is on disk.
    var isSynchronous: Bool { raw.is_synchronous }

    /// Whether the call can report a failure. Only `sync` cannot.
    var canFail: Bool { name != "sync" }

    /// Carries out half of a long write, as a disk does when it fills up. Returns the number of bytes written, or 0.
    func writeHalf() -> Int { withUnsafePointer(to: raw) { Int(max(archivekit_trap_write_half($0), 0)) } }
  }

  enum Verdict {
    case proceed
    /// Returns `result` to the caller without making the call.
    case succeed(result: Int)
    case fail(errno: Int32)
  }

  typealias Judge = @Sendable (Call) throws -> Verdict

  private struct State {
    var listener: Int32?
    var watching: (folder: String, judge: Judge)?
    var failure: (any Error)?
  }

  private let state = Monitor(State())

  /// Installs the trap on the calling thread. Threads that it starts from now on inherit the trap.
  init() throws {
    // Start the thread that answers trapped calls before installing the trap, or its own calls would be trapped too.
    try startThread { [self] in serve() }
    let listener = archivekit_trap_install()
    guard listener >= 0 else {
      throw NotChecked("it needs seccomp of Linux 5.5 or later, which gave: \(String(cString: strerror(errno)))")
    }
    state.withLock { $0.listener = listener }
    state.wakeAll()
  }

  /// Runs `body`, and lets `judge` decide each trapped call on `folder`. The judge runs on another thread, while the
  /// call waits.
  func watch<Value>(_ folder: String, judge: @escaping Judge, during body: () throws -> Value) throws -> Value {
    state.withLock { $0.watching = (folder, judge) }
    let outcome = Result(catching: body)
    let failure = state.withLock { state in
      state.watching = nil
      return state.failure.take()
    }
    if let failure { throw failure }
    return try outcome.get()
  }

  private func serve() {
    guard let listener = state.withLock(when: { $0.listener != nil }, { $0.listener }) else { return }
    var raw = archivekit_call()
    while true {
      // Receiving and answering fail only if a signal has interrupted this thread or the trapped one. The trapped
      // thread then repeats its call, so a failure can be ignored.
      let status = archivekit_trap_receive(listener, &raw)
      guard status == 0 else { continue }
      switch verdict(on: raw) {
      case .proceed: archivekit_trap_resume(listener, &raw)
      case .succeed(let result): archivekit_trap_answer(listener, &raw, Int64(result), 0)
      case .fail(let code): archivekit_trap_answer(listener, &raw, 0, code)
      }
    }
  }

  private func verdict(on raw: archivekit_call) -> Verdict {
    guard let (folder, judge) = state.withLock({ $0.watching }) else { return .proceed }
    do {
      return try Self.call(raw, in: folder).map(judge) ?? .proceed
    } catch {
      state.withLock { $0.failure = $0.failure ?? error }
      return .proceed
    }
  }

  /// Resolves the path of a trapped call. Returns nil if the call does not concern `folder`.
  private static func call(_ raw: archivekit_call, in folder: String) throws -> Call? {
    let openFile = "/proc/self/fd/\(raw.descriptor)"
    var path = raw.path.map { String(cString: $0) } ?? ""
    if raw.names_no_file {
      guard raw.effect != ARCHIVEKIT_LOOKS else { return nil }
      path = folder
    } else if !path.hasPrefix("/") {
      let start = raw.descriptor < 0 ? "/proc/self/cwd" : openFile
      guard let target = try? FileManager.default.destinationOfSymbolicLink(atPath: start) else { return nil }
      path = path.isEmpty ? target : target + "/" + path
    }
    guard path == folder || path.utf8.starts(with: (folder + "/").utf8) else { return nil }
    let effect: Call.Effect =
      switch raw.effect {
      case ARCHIVEKIT_LOOKS: .looks
      case ARCHIVEKIT_CHANGES: .changes
      case ARCHIVEKIT_WRITES: .writes
      case ARCHIVEKIT_SYNCS: .syncs
      case ARCHIVEKIT_SYNCS_ALL: .syncsAll
      default: .syncsMap
      }
    let relative = String(decoding: path.utf8.dropFirst(folder.utf8.count + 1), as: UTF8.self)
    return Call(name: String(cString: raw.name), effect: effect, path: relative, openFile: openFile, raw: raw)
  }
}
