import ArchiveKit
import Synchronization

/// What Ctrl-C and Ctrl-Z do during a move.
enum MoveSignals {
  private static let isSuspensionWanted = Atomic(false)

  static func install() {
    // Initialising the flag takes a lock, which a signal handler must not do.
    isSuspensionWanted.store(false, ordering: .relaxed)
    // A process that is suspended in the middle of a commit would keep all the source's writers waiting.
    signal(SIGTSTP) { _ in MoveSignals.isSuspensionWanted.store(true, ordering: .relaxed) }
    let earlier = signal(SIGINT) { _ in
      let hint: StaticString = "\narchivectl: interrupted: run the move again, or cancel it\n"
      _ = write(STDERR_FILENO, hint.utf8Start, hint.utf8CodeUnitCount)
      signal(SIGINT, SIG_DFL)
      raise(SIGINT)
    }
    // A shell has its background jobs ignore Ctrl-C. The default is nil.
    if earlier != nil { signal(SIGINT, earlier) }
  }

  /// Call it between two steps, when no lock is held.
  static func suspendIfAsked() {
    if isSuspensionWanted.exchange(false, ordering: .relaxed) { raise(SIGSTOP) }
  }
}
