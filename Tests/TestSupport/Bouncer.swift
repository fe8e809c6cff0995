import Foundation

/// A throwaway PgBouncer in transaction mode, on the loopback address.
package final class Bouncer: Sendable {
  package let port: Int
  private let process: Child

  /// It takes the server's sessions in turn, so that a client seldom gets the same one twice.
  package init(before server: Cluster, sessionCount: Int = 20) throws {
    port = try Cluster.freePort()
    let settings = """
      [databases]
      postgres = host=\(server.folder) port=\(server.port) user=admin
      [pgbouncer]
      listen_addr = 127.0.0.1
      listen_port = \(port)
      unix_socket_dir =
      auth_type = any
      pool_mode = transaction
      default_pool_size = \(sessionCount)
      server_round_robin = 1
      server_login_retry = 1
      """
    let file = server.folder + "/bouncer-\(port).ini"
    try Data(settings).write(to: URL(filePath: file))
    process = try Child(Cluster.asOwner + ["/usr/sbin/pgbouncer", file])
    try waitUntil {
      try Child.run("pg_isready", "-h", "127.0.0.1", "-p", "\(port)", "-U", "admin", "-d", "postgres").status == 0
    }
  }

  deinit { _ = try? process.kill() }

  package func url(_ options: String = "") -> String { Cluster.url(port: port, options) }
}

/// The two ways to reach a server.
package enum Route: CaseIterable, Sendable {
  case direct, pooled

  /// Lends the port to connect to.
  package func open(to server: Cluster, _ body: (_ port: Int) throws -> Void) throws {
    let bouncer = try self == .pooled ? Bouncer(before: server) : nil
    try withExtendedLifetime(bouncer) { try body(bouncer?.port ?? server.port) }
  }
}
