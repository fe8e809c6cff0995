#if Postgres
  import ArchiveBackendKit

  /// An SQL statement, and the name under which it is prepared. Keys and values are always passed as parameters.
  struct Statement: Hashable, Sendable {
    /// The prepared statement's name, or nil for a statement that is not worth preparing.
    let name: String?
    let sql: String

    /// Names the statement by a hash of its text. Behind a pooler, many clients share a server session, so equal names
    /// must mean equal SQL.
    init(_ sql: String) {
      name = "archivekit_" + SHA256.hexDigest(of: sql.utf8).prefix(16)
      self.sql = sql
    }

    init(unprepared sql: String) {
      name = nil
      self.sql = sql
    }

    func callAsFunction(_ parameters: Data...) -> Call { Call(statement: self, parameters: parameters) }

    func hash(into hasher: inout Hasher) { hasher.combine(name) }
  }

  /// A statement with its parameters in binary form.
  struct Call: Hashable, Sendable {
    let statement: Statement
    var parameters: [Data]
  }

  /// The columns of each row that a statement gave.
  typealias Rows = [[Data?]]

  extension Data {
    /// The object identifiers (OIDs) of PostgreSQL's types.
    enum ElementType: Int {
      case bytea = 17
      case int4 = 23
    }

    init(int4 number: Int) {
      self = Swift.withUnsafeBytes(of: Int32(truncatingIfNeeded: number).bigEndian) { Data($0) }
    }

    /// PostgreSQL's binary form of a one-dimensional array.
    init(array elements: [Data?], of type: ElementType = .bytea) {
      var bytes: [UInt8] = []
      bytes.reserveCapacity(elements.reduce(20) { $0 + 4 + ($1?.count ?? 0) })
      func append(int4 number: Int) {
        Swift.withUnsafeBytes(of: Int32(truncatingIfNeeded: number).bigEndian) { bytes.append(contentsOf: $0) }
      }
      let hasNulls = elements.contains { $0 == nil }
      for field in [1, hasNulls ? 1 : 0, type.rawValue, elements.count, 1] { append(int4: field) }
      for element in elements {
        append(int4: element?.count ?? -1)
        element?.withUnsafeBytes { bytes.append(contentsOf: $0) }
      }
      self.init(bytes)
    }
  }

  extension Data? {
    var isTrue: Bool { self?.first == 1 }
    var text: String? { map { String(decoding: $0, as: UTF8.self) } }
  }
#endif
