import Foundation
import StoreSupport

/// Passes connections on to a port of the loopback address, and counts, delays, stalls or cuts them.
package final class Relay: Sendable {
  private struct State {
    var roundTrips = 0
    var bytesFromClients = 0
    /// Nothing more is passed on to the server once clients have sent this many bytes.
    var stallPoint = Int.max
    var sockets: Set<Int32> = []
  }

  package let port: Int
  private let listener: Int32
  private let state = Monitor(State())

  /// Each answer is held back for `delay`.
  package init(to serverPort: Int, delay: Duration = .milliseconds(2)) throws {
    port = try Cluster.freePort()
    listener = Self.makeSocket()
    guard Self.withAddress(port, { bind(listener, $0, $1) }) == 0, listen(listener, 64) == 0 else {
      throw Child.Failure(description: "could not listen: errno \(errno)")
    }
    Thread.detachNewThread { [listener, state] in
      defer { close(listener) }
      while case let client = accept(listener, nil, nil), client >= 0 {
        _ = fcntl(client, F_SETFD, FD_CLOEXEC)
        Thread.detachNewThread { Self.serve(client, from: serverPort, delay: delay, state: state) }
      }
    }
  }

  deinit {
    shutdown(listener, Int32(SHUT_RDWR))
    cut()
  }

  /// How often a client sends after it has had an answer, whether or not it waits for the next.
  package func roundTrips(of work: () throws -> Void) rethrows -> Int { try growth(of: \.roundTrips, during: work) }

  package func bytesSent(by work: () throws -> Void) rethrows -> Int {
    try growth(of: \.bytesFromClients, during: work)
  }

  /// Lets only so many more bytes through to the server, as if the client were paused there.
  package func stall(after count: Int) { state.withLock { $0.stallPoint = $0.bytesFromClients + count } }

  package var isStalled: Bool { state.withLock { $0.bytesFromClients >= $0.stallPoint } }

  /// Ends all connections that are open.
  package func cut() {
    state.withLock { state in
      for socket in state.sockets { shutdown(socket, Int32(SHUT_RDWR)) }
      state.stallPoint = .max
    }
  }

  private func growth(of counter: KeyPath<State, Int>, during work: () throws -> Void) rethrows -> Int {
    let before = state.withLock { $0[keyPath: counter] }
    try work()
    // What a client sends without waiting takes a moment to arrive.
    usleep(20_000)
    return state.withLock { $0[keyPath: counter] } - before
  }

  private static func serve(_ client: Int32, from serverPort: Int, delay: Duration, state: Monitor<State>) {
    let server = makeSocket()
    state.withLock { $0.sockets.formUnion([client, server]) }
    defer {
      state.withLock { $0.sockets.subtract([client, server]) }
      close(client)
      close(server)
    }
    guard withAddress(serverPort, { connect(server, $0, $1) }) == 0 else { return }
    var isOn: Int32 = 1
    for socket in [client, server] { setsockopt(socket, Int32(IPPROTO_TCP), TCP_NODELAY, &isOn, 4) }
    var buffer = [UInt8](repeating: 0, count: 1 << 16)
    var hasAnswered = true
    while true {
      var sockets = [client, server].map { pollfd(fd: $0, events: Int16(POLLIN), revents: 0) }
      guard poll(&sockets, 2, -1) > 0 else { continue }
      let isFromClient = sockets[0].revents != 0
      var count = read(isFromClient ? client : server, &buffer, buffer.count)
      guard count > 0 else { return }
      if isFromClient {
        state.withLock { state in
          if hasAnswered { state.roundTrips += 1 }
          count = min(count, state.stallPoint - state.bytesFromClients)
          state.bytesFromClients += count
        }
      } else if !hasAnswered {
        Thread.sleep(forTimeInterval: delay / .seconds(1))
      }
      hasAnswered = !isFromClient
      guard send(isFromClient ? server : client, buffer, count, Int32(MSG_NOSIGNAL)) == count else { return }
    }
  }

  private static func makeSocket() -> Int32 {
    #if canImport(Darwin)
      let descriptor = socket(AF_INET, SOCK_STREAM, 0)
      _ = fcntl(descriptor, F_SETFD, FD_CLOEXEC)
      return descriptor
    #else
      return socket(AF_INET, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue), 0)
    #endif
  }

  private static func withAddress(_ port: Int, _ call: (UnsafePointer<sockaddr>, socklen_t) -> Int32) -> Int32 {
    var address = sockaddr_in()
    address.sin_family = sa_family_t(AF_INET)
    address.sin_port = UInt16(port).bigEndian
    address.sin_addr.s_addr = inet_addr("127.0.0.1")
    return withUnsafePointer(to: address) {
      $0.withMemoryRebound(to: sockaddr.self, capacity: 1) { call($0, socklen_t(MemoryLayout<sockaddr_in>.size)) }
    }
  }
}
