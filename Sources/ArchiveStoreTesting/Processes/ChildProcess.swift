import CSystemCallTrap
import StoreSupport

/// A program that this process has started, and a socket to it. The program finds its end as descriptor 3.
final class ChildProcess: Sendable {
  private struct State {
    /// The bytes that have been read from the socket but not yet returned as a line.
    var pending = Data()
    /// How the program ended. Once this is set it has been reaped, and its process ID may belong to another process.
    var ending: String?
  }

  static var socketOfChild: Int32 { 3 }

  private let identifier: pid_t
  private let socket: Int32
  private let state = Monitor(State())

  /// Starts the program at `path`, with this process's environment plus `variables`.
  init(_ path: String, variables: [String: String]) throws {
    let (own, childs) = try Self.makeSocketPair()
    defer { close(childs) }
    do {
      identifier = try Self.spawn(path, variables: variables, socket: childs)
    } catch {
      close(own)
      throw error
    }
    socket = own
  }

  deinit { close(socket) }

  /// Called in the child process. On Linux, it has the child killed when the thread that started it ends.
  static func endWithParent() { archivekit_end_with_parent() }

  /// Waits for the program's next line, or returns nil once the program has ended. Only one thread at a time may call
  /// this.
  func readLine() throws -> Data? {
    while true {
      let line = state.withLock { state -> Data? in
        guard let end = state.pending.firstIndex(of: UInt8(ascii: "\n")) else { return nil }
        defer { state.pending = state.pending[(end + 1)...] }
        return state.pending[..<end]
      }
      if let line { return line }
      let more = try OpenFile.read(upTo: 1 << 16, from: socket, named: "the helper's answer")
      guard !more.isEmpty else { return nil }
      state.withLock { $0.pending += more }
    }
  }

  /// Shuts down the sending side of the socket, so that the program reads the end of its input.
  func endInput() { shutdown(socket, Int32(SHUT_WR)) }

  func send(signal: Int32) {
    state.withLock { if $0.ending == nil { Foundation.kill(identifier, signal) } }
  }

  /// Kills the program unless it has ended, and says how it ended.
  @discardableResult
  func kill() throws -> String {
    try state.withLock { state in
      if let ending = state.ending { return ending }
      Foundation.kill(identifier, SIGKILL)
      var status: Int32 = 0
      try systemCall("wait for the helper") { waitpid(identifier, &status, 0) }
      let ending = status & 0x7F == 0 ? "with status \(status >> 8 & 0xFF)" : "by signal \(status & 0x7F)"
      state.ending = ending
      return ending
    }
  }

  private static func makeSocketPair() throws -> (Int32, Int32) {
    var ends: [Int32] = [0, 0]
    #if canImport(Darwin)
      try systemCall("create a socket") { socketpair(AF_UNIX, SOCK_STREAM, 0, &ends) }
      for end in ends { try systemCall("configure a socket") { fcntl(end, F_SETFD, FD_CLOEXEC) } }
    #else
      let type = Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue)
      try systemCall("create a socket") { socketpair(AF_UNIX, type, 0, &ends) }
    #endif
    return (ends[0], ends[1])
  }

  private static func spawn(_ path: String, variables: [String: String], socket: Int32) throws -> pid_t {
    #if canImport(Darwin)
      var actions: posix_spawn_file_actions_t?
      var attributes: posix_spawnattr_t?
    #else
      var actions = posix_spawn_file_actions_t()
      var attributes = posix_spawnattr_t()
    #endif
    posix_spawn_file_actions_init(&actions)
    defer { posix_spawn_file_actions_destroy(&actions) }
    posix_spawn_file_actions_adddup2(&actions, socket, socketOfChild)
    // The threads of a test runner block signals, and the program would inherit that.
    var noSignals = sigset_t()
    posix_spawnattr_init(&attributes)
    defer { posix_spawnattr_destroy(&attributes) }
    posix_spawnattr_setsigmask(&attributes, &noSignals)
    posix_spawnattr_setflags(&attributes, Int16(POSIX_SPAWN_SETSIGMASK))

    let arguments = [strdup(path)]
    let environment = ProcessInfo.processInfo.environment.merging(variables) { _, added in added }.map {
      strdup("\($0)=\($1)")
    }
    defer { for text in arguments + environment { free(text) } }
    var identifier = pid_t()
    let code = posix_spawn(&identifier, path, &actions, &attributes, arguments + [nil], environment + [nil])
    guard code == 0 else { throw ArchiveError(errno: code, while: "start \(path)") }
    return identifier
  }
}
