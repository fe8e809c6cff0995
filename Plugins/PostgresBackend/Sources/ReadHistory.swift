#if Postgres
  import ArchiveBackendKit

  /// The calls that have read one state, with what they gave. If they give the same again, that state still stands.
  struct ReadHistory {
    private let table: Table
    private let maxCalls: Int
    private var entries: [(call: Call, identities: [ArraySlice<Data?>])] = []
    private var rowCount = 0

    /// Beyond this many rows, repeating the calls with each new one costs more than it saves.
    static var maxRows: Int { 300 }

    init(of table: Table, maxCalls: Int) {
      self.table = table
      self.maxCalls = maxCalls
    }

    /// Without the values, where a call can leave those out.
    var calls: [Call] { entries.map(\.call) }

    var isTooLong: Bool { entries.count > maxCalls || rowCount > Self.maxRows }

    mutating func add(_ calls: [Call], giving results: [Rows]) {
      for (call, rows) in zip(calls, results) {
        entries.append((table.confirming(call), Self.identities(of: rows)))
        rowCount += table.effort(of: call, giving: rows)
      }
    }

    /// Throws a conflict unless the results of ``calls`` are what they were.
    func confirm(with results: some Sequence<Rows>) throws {
      guard zip(entries, results).allSatisfy({ $0.identities == Self.identities(of: $1) }) else { throw Self.loss }
    }

    static var loss: ArchiveError { ArchiveError(.conflict, "something that was read has changed since") }

    /// A row starts with its key and its revision, where it has them.
    private static func identities(of rows: Rows) -> [ArraySlice<Data?>] { rows.map { $0.prefix(2) } }
  }
#endif
