#if Postgres
  import ArchiveBackendKit

  /// Tells observers about changes to a table, through a dedicated connection that runs `LISTEN`.
  final class Notifications: StoreHints {
    private let connection: Connection

    /// Throws `unsupported` where listening cannot work, so that observers poll.
    init(_ session: Session, of table: Table) throws {
      guard !session.isOnStandby else { throw Self.refusal("a standby cannot listen") }
      // A pooler would accept LISTEN, but then hand the listening server session to other clients.
      guard !session.isPooled else { throw Self.refusal("a client behind a pooler cannot listen") }
      connection = session.connection
      try connection.run(script: table.listen)
    }

    var descriptor: Int32 { connection.socket }

    func acknowledge() throws { try connection.discardNotifications() }

    private static func refusal(_ reason: String) -> ArchiveError {
      ServerFailure(message: reason, state: .notSupported).asError(.unsupported)
    }
  }
#endif
