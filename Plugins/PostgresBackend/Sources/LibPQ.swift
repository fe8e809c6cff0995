#if Postgres
  import ArchiveBackendKit
  import CLibPQ

  /// Wraps the libpq functions that are used before there is a ``Connection``, and passes byte strings to C.
  enum LibPQ {
    /// The names of the connection options that the installed libpq supports.
    static var keywords: [String] {
      // Parsing an empty string lists all options, without consulting the environment.
      guard let options = PQconninfoParse("", nil) else { return [] }
      defer { PQconninfoFree(options) }
      return (0...).lazy.map { options[$0].keyword }.prefix { $0 != nil }.compactMap { $0.map { String(cString: $0) } }
    }

    /// Whether libpq can parse `uri`. Its error message is discarded, since that would quote the URI with the password.
    static func isValid(uri: String) -> Bool {
      guard let options = PQconninfoParse(uri, nil) else { return false }
      PQconninfoFree(options)
      return true
    }

    /// On first use, tells OpenSSL not to free its state when the process exits, since other threads may still be using
    /// TLS.
    ///
    /// The function is looked up by name, because OpenSSL is linked only by libpq, if at all.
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
      // The invalid `sslmode` makes libpq stop after it has resolved the options, and before it touches the network.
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

    /// Calls `body` with a null-terminated array of C pointers to the bytes of `values`.
    ///
    /// Even an empty value gets a non-null pointer, since libpq would take a null one for SQL's NULL.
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
