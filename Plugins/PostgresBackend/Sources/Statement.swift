#if Postgres
  import ArchiveBackendKit

  /// A statement's name in a session, and its text. Keys and values are always parameters.
  struct Statement: Hashable, Sendable {
    /// Nil for one that is too simple to be worth preparing.
    let name: String?
    let sql: String

    /// Behind a pooler, a session holds the statements of many clients. So the name follows from the text.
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
    /// The identifiers of PostgreSQL's types.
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
