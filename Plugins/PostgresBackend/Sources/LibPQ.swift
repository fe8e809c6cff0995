#if Postgres
  import ArchiveCore
  import CLibPQ

  /// The parts of libpq that need no connection.
  enum LibPQ {
    /// The connection options of the installed version.
    static var keywords: [String] {
      // Parsing nothing lists them all, without consulting the environment.
      guard let options = PQconninfoParse("", nil) else { return [] }
      defer { PQconninfoFree(options) }
      return (0...).lazy.map { options[$0].keyword }.prefix { $0 != nil }.compactMap { $0.map { String(cString: $0) } }
    }

    /// libpq's own complaint would quote the URI, password and all.
    static func isValid(uri: String) -> Bool {
      guard let options = PQconninfoParse(uri, nil) else { return false }
      PQconninfoFree(options)
      return true
    }

    /// Lends C pointers to some byte strings. None is null, which would mean SQL's NULL.
    static func withPointers<Result>(to values: [Data], _ body: ([UnsafePointer<CChar>?]) throws -> Result) rethrows
      -> Result
    {
      var pointers: [UnsafePointer<CChar>?] = []
      pointers.reserveCapacity(values.count + 1)
      func lend() throws -> Result {
        guard pointers.count < values.count else { return try body(pointers + [nil]) }
        return try ByteView.lending(values[pointers.count]) { bytes in
          pointers.append(bytes.base.assumingMemoryBound(to: CChar.self))
          return try lend()
        }
      }
      return try lend()
    }
  }
#endif
