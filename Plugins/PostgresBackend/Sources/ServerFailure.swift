#if Postgres
  import ArchiveBackendKit

  /// A failed exchange with the server. ``PostgresStore`` decides whether to retry it, or to turn it into an
  /// `ArchiveError`.
  struct ServerFailure: Error {
    /// A SQLSTATE, the server's five-character error code.
    struct State: Equatable {
      static let notSupported = State("0A000")
      static let isolationIsFixed = State("25001")
      static let readOnlyServer = State("25006")
      static let idleTooLong = State("25P03")
      static let unknownStatement = State("26000")
      static let deadlock = State("40P01")
      static let notPermitted = State("42501")
      static let unknownTable = State("42P01")
      static let lockNotAvailable = State("55P03")
      static let cancelled = State("57014")
      /// The errors that creating a table can give if another client creates it at the same time.
      static let duplicates = [State("42P07"), State("42710"), State("23505")]

      let code: String

      init(_ code: String) { self.code = code }
    }

    /// The server's primary message, or our own. The server's detail fields are left out, since they can quote stored
    /// values.
    let message: String
    var state: State?
    var isConnectionLost = false
    var isTimeout = false
    var mayHaveCommitted = false

    var isLockRefused: Bool { state == .lockNotAvailable || state == .deadlock }

    func asError(_ kind: ArchiveError.Kind, remedy: String? = nil) -> ArchiveError {
      ArchiveError(kind, "PostgreSQL: " + message, remedy: remedy ?? usualRemedy(for: kind), nativeCode: state?.code)
    }

    private func usualRemedy(for kind: ArchiveError.Kind) -> String? {
      if kind == .outcomeUnknown, isTimeout {
        "The write can still take effect while the server's session lasts. Repeat it only with a condition."
      } else if kind == .outcomeUnknown {
        "Read the key to learn whether the write took effect."
      } else if isTimeout || state == .cancelled || state == .lockNotAvailable {
        "Check the server's load and, if there is a pooler, whether its sessions are used up. Or raise statement_timeout."
      } else {
        nil
      }
    }
  }
#endif
