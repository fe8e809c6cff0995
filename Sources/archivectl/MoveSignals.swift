import ArchiveKit
import Synchronization

/// The signal handlers of `move`: Ctrl-C prints how to go on, and Ctrl-Z is deferred until no lock is held.
enum MoveSignals {
  private static let isSuspensionWanted = Atomic(false)

  static func install() {
    // Touch the flag now. Its lazy initialisation takes a lock, which a signal handler must not do.
    isSuspensionWanted.store(false, ordering: .relaxed)
    // A process that is suspended in the middle of a commit would keep all the source's writers waiting.
    signal(SIGTSTP) { _ in MoveSignals.isSuspensionWanted.store(true, ordering: .relaxed) }
    let earlier = signal(SIGINT) { _ in
      let hint: StaticString = "\narchivectl: interrupted: run the move again, or cancel it\n"
      _ = write(STDERR_FILENO, hint.utf8Start, hint.utf8CodeUnitCount)
      signal(SIGINT, SIG_DFL)
      raise(SIGINT)
    }
    // A shell starts background jobs with SIGINT ignored. Restore any such setting; nil is `SIG_DFL`.
    if earlier != nil { signal(SIGINT, earlier) }
  }

  /// Suspends the process if Ctrl-Z was pressed. Call this between two steps of the move, when no lock is held.
  static func suspendIfAsked() {
    let wasAsked = isSuspensionWanted.exchange(false, ordering: .relaxed)
    if wasAsked { raise(SIGSTOP) }
  }
}
