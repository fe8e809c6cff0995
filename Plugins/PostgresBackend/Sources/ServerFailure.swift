#if Postgres
  import ArchiveBackendKit

  /// A failed exchange with the server, before it is known whether to try again.
  struct ServerFailure: Error {
    /// The primary message only: the server's details can quote stored values.
    let message: String
    /// The SQLSTATE.
    var state: String?
    var isConnectionLost = false
    var isTimeout = false
    var mayHaveCommitted = false

    func asError(_ kind: ArchiveError.Kind) -> ArchiveError {
      let remedy: String? =
        if kind == .outcomeUnknown, isTimeout {
          "The write can still take effect while the server's session lasts. Repeat it only with a condition."
        } else if kind == .outcomeUnknown {
          "Read the key to learn whether the write took effect."
        } else if isTimeout || state == "57014" {
          "Check the server's load, or raise statement_timeout."
        } else if state == "42501" {
          "Grant the role SELECT, INSERT, UPDATE and DELETE on the table, and create it beforehand if the role may not."
        } else if state == "26000" || state == "42P05" {
          "A pooler such as PgBouncer in transaction mode cannot keep prepared statements. Use pool_mode = session."
        } else {
          nil
        }
      return ArchiveError(kind, "PostgreSQL: " + message, remedy: remedy, nativeCode: state)
    }
  }
#endif
