import Foundation

/// A throwaway PostgreSQL server on the loopback address. Under root it runs as `nobody`.
package final class Cluster: Sendable {
  package static let password = "p@ss w/rd?"

  package let port: Int
  package let folder: String
  private let programs: String

  /// Creates and starts a server, or a standby of `primary`.
  package init(following primary: Cluster? = nil) throws {
    let versions = try FileManager.default.contentsOfDirectory(atPath: "/usr/lib/postgresql").compactMap(Int.init)
    programs = "/usr/lib/postgresql/\(versions.max() ?? 0)/bin/"
    folder = try Child(Self.asOwner + ["mktemp", "-d", "-t", "archivekit-postgres.XXXXXX"]).succeed().lines[0]
    port = try Self.freePort()
    if let primary {
      try run(
        "pg_basebackup", "-D", folder + "/data", "-R", "-c", "fast", "-h", primary.folder, "-p", "\(primary.port)",
        "-U", "admin")
    } else {
      try run(
        "initdb", "-D", folder + "/data", "-U", "admin", "--auth-local=trust", "--auth-host=scram-sha-256", "--no-sync",
        "--locale=C")
    }
    try start()
    if primary == nil { try sql("ALTER ROLE admin PASSWORD '\(Self.password)'") }
  }

  deinit {
    // A test may have stopped it already.
    try? crash()
    try? FileManager.default.removeItem(atPath: folder)
  }

  package func url(_ options: String = "", user: String = "admin", also other: Cluster? = nil) -> String {
    let hosts = [self, other].compactMap { $0.map { "127.0.0.1:\($0.port)" } }.joined(separator: ",")
    return "postgres://\(user):p%40ss%20w%2Frd%3F@\(hosts)/postgres?\(options)"
  }

  /// For a relay or a pooler in front of a server.
  package static func url(port: Int, _ options: String = "") -> String {
    "postgres://admin:p%40ss%20w%2Frd%3F@127.0.0.1:\(port)/postgres?sslmode=disable&\(options)"
  }

  package func start() throws {
    let options = "-p \(port) -k \(folder) -c listen_addresses=127.0.0.1 -c shared_buffers=64MB"
    try run("pg_ctl", "start", "-w", "-D", folder + "/data", "-l", folder + "/log", "-o", options)
  }

  /// Ends the server without a checkpoint, so that its next start has to recover.
  package func crash() throws { try run("pg_ctl", "stop", "-w", "-m", "immediate", "-D", folder + "/data") }

  package func promote() throws { try run("pg_ctl", "promote", "-w", "-D", folder + "/data") }

  package func session(_ statements: String...) throws -> Child { try session(statements) }

  @discardableResult
  package func sql(_ statements: String...) throws -> [String] { try session(statements).succeed().lines }

  package func waitForClientsToLeave() throws {
    try waitUntil { try sql("SELECT pid FROM pg_stat_activity WHERE application_name = 'ArchiveKit'").isEmpty }
  }

  /// Runs a program as the server's owner.
  package func shell(_ command: String) throws {
    try Child(Self.asOwner + ["sh", "-c", "cd \(folder)/data && " + command]).succeed()
  }

  private func session(_ statements: [String]) throws -> Child {
    try Child(
      [programs + "psql", "-qAtX", "-v", "ON_ERROR_STOP=1", "-h", folder, "-p", "\(port)", "-U", "admin", "postgres"]
        + statements.flatMap { ["-c", $0] })
  }

  package static let asOwner =
    getuid() == 0 ? ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "env", "-C", "/"] : []

  private func run(_ program: String, _ arguments: String...) throws {
    try Child(Self.asOwner + [programs + program] + arguments).succeed()
  }

  package static func freePort() throws -> Int {
    let script = "import socket; s = socket.socket(); s.bind(('127.0.0.1', 0)); print(s.getsockname()[1])"
    return try Int(Child.python(script).lines[0]) ?? 0
  }
}
