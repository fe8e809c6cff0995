#if Postgres
  import ArchiveBackendKit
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

    /// By default OpenSSL frees its state when the process exits, while other threads may still be using TLS through it.
    /// It is looked up by name, since only libpq links it, if at all.
    private static let keepOpenSSLAtExit: Void = {
      guard let symbol = dlsym(dlopen(nil, RTLD_NOW), "OPENSSL_init_crypto") else { return }
      let start = unsafeBitCast(symbol, to: (@convention(c) (UInt64, UnsafeRawPointer?) -> Int32).self)
      let noAtExit: UInt64 = 0x0008_0000
      _ = start(noAtExit, nil)
    }()

    static func connect(_ parameters: [(keyword: String, value: String)]) -> OpaquePointer? {
      keepOpenSSLAtExit
      return withPointers(to: parameters.map { Data($0.keyword.utf8) + [0] }) { keywords in
        withPointers(to: parameters.map { Data($0.value.utf8) + [0] }) { PQconnectdbParams(keywords, $0, 1) }
      }
    }

    /// The options as libpq completes them from the environment and a service file.
    static func resolved(_ parameters: [(keyword: String, value: String)]) -> [String: String] {
      // An invalid mode stops it before it reaches for the network.
      guard let handle = connect(parameters + [("sslmode", "only resolve")]) else { return [:] }
      defer { PQfinish(handle) }
      guard let options = PQconninfo(handle) else { return [:] }
      defer { PQconninfoFree(options) }
      var values: [String: String] = [:]
      for option in (0...).lazy.map({ options[$0] }).prefix(while: { $0.keyword != nil }) {
        values[String(cString: option.keyword)] = option.val.map { String(cString: $0) }
      }
      return values
    }

    /// Lends C pointers to some byte strings. None is null, which would mean SQL's NULL.
    static func withPointers<Result>(to values: [Data], _ body: ([UnsafePointer<CChar>?]) throws -> Result) rethrows
      -> Result
    {
      var pointers: [UnsafePointer<CChar>?] = []
      pointers.reserveCapacity(values.count + 1)
      let nothing: StaticString = ""
      func lend() throws -> Result {
        guard pointers.count < values.count else { return try body(pointers + [nil]) }
        return try values[pointers.count].withUnsafeBytes { bytes in
          pointers.append(
            (bytes.baseAddress ?? UnsafeRawPointer(nothing.utf8Start)).assumingMemoryBound(to: CChar.self))
          return try lend()
        }
      }
      return try lend()
    }
  }
#endif
