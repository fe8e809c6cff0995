#if Postgres
  import ArchiveBackendKit

  /// Remembers the reads made so far and their results, for ``TableSnapshot`` and ``Hold``.
  ///
  /// They repeat these reads along with each new one. If the results are unchanged, all reads are consistent with one
  /// state.
  struct ReadHistory {
    private let table: Table
    private let maxCalls: Int
    private var entries: [(call: Call, identities: [ArraySlice<Data?>])] = []
    private var rowCount = 0

    /// The most rows to remember. Beyond this, repeating the reads with each new one costs more than it saves.
    static var maxRows: Int { 300 }

    init(of table: Table, maxCalls: Int) {
      self.table = table
      self.maxCalls = maxCalls
    }

    /// The calls to repeat. Reads of keys are changed to return only revisions, and no values.
    var calls: [Call] { entries.map(\.call) }

    var isTooLong: Bool { entries.count > maxCalls || rowCount > Self.maxRows }

    mutating func add(_ calls: [Call], giving results: [Rows]) {
      for (call, rows) in zip(calls, results) {
        entries.append((table.confirming(call), Self.identities(of: rows)))
        rowCount += table.effort(of: call, giving: rows)
      }
    }

    /// Throws `conflict` unless `results`, from repeating ``calls``, match the remembered results.
    func confirm(with results: some Sequence<Rows>) throws {
      guard zip(entries, results).allSatisfy({ $0.identities == Self.identities(of: $1) }) else { throw Self.loss }
    }

    static var loss: ArchiveError { ArchiveError(.conflict, "something that was read has changed since") }

    /// The first two columns of each row, which identify its contents: the key and the revision, where it has them.
    private static func identities(of rows: Rows) -> [ArraySlice<Data?>] { rows.map { $0.prefix(2) } }
  }
#endif
