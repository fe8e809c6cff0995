#if Postgres
  import ArchiveBackendKit

  /// A connection of its own that listens.
  final class Notifications: StoreHints {
    private let connection: Connection

    /// Throws `unsupported` where listening cannot work, so that observers poll.
    init(_ session: Session, of table: Table) throws {
      guard !session.isOnStandby else { throw Self.refusal("a standby cannot listen") }
      // A pooler would accept it, and pass the listening session on to other clients.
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
