#if Encryption
  import TestSupport
  import Testing

  /// Fixed envelopes that OpenSSL and CryptoKit must both open. What either seals it must open too, so they agree.
  ///
  /// Python's `cryptography` made them, from the secret 0, 1, … 31 and counted salts and nonces.
  @Suite struct VectorTests {
    struct Vector {
      let key: String
      let value: String
      let envelope: String
    }

    static let vectors = [
      Vector(
        key: "empty", value: "", envelope: "AEFLZQlLqJpAQUJDREVGR0hJSktMTU5PgIGCg4SFhoeIiYqLCN7o14zVUoJTa5ywy9h8WA=="),
      Vector(
        key: "note", value: "a secret",
        envelope: "AEFLZQlLqJpBQkNERUZHSElKS0xNTk9QgYKDhIWGh4iJiouMOLng/CVAKW9zshisZ5n81IxGRjty6SAR"),
      Vector(
        key: "caf\u{E9}:\u{65E5}", value: "thirty-three bytes: three blocks.",
        envelope: "AEFLZQlLqJpCQ0RFRkdISUpLTE1OT1BRgoOEhYaHiImKi4yNg8fyMRB0DvcK"
          + "/z7uT434PkZ+SqK2Zp918j0E52XCKmEuhe9pxdur3Z4CT2mGxEjTnQ=="),
    ]

    private let stored = MemoryStore()
    private let key: EncryptionKey
    private let archives: Archives

    init() throws {
      key = try EncryptionKey(bytes: Data(0..<32))
      archives = try Archives(
        url: "encrypted+given:", backends: .standard(given: stored).adding(.encrypted(keys: [key])))
    }

    @Test func aKeyHasTheSameNameEverywhere() { #expect(key.id == "094ba89a") }

    @Test(arguments: vectors)
    func aFixedEnvelopeOpensUnderItsOwnKeyOnly(vector: Vector) throws {
      let envelope = try #require(Data(base64Encoded: vector.envelope))
      // A backend may hand out a slice, whose indices do not start at zero.
      let slice = (Data("padding") + envelope).dropFirst(7)
      try stored.apply(StoreBatch(changes: [.init(key: vector.key, data: slice), .init(key: "other", data: envelope)]))
      #expect(try archives.loadData(forKey: vector.key) == Data(vector.value))
      #expect(failure { try archives.loadData(forKey: "other") }?.kind == .corrupt)
    }

    @Test(arguments: vectors)
    func aNewEnvelopeHasTheSameForm(vector: Vector) throws {
      let fixed = try #require(Data(base64Encoded: vector.envelope))
      try archives.saveData(Data(vector.value), forKey: vector.key)
      let envelope = try #require(stored.read(vector.key)?.data)
      #expect(envelope.count == fixed.count)
      #expect(envelope.prefix(8) == fixed.prefix(8))
      #expect(try archives.loadData(forKey: vector.key) == Data(vector.value))
    }
  }
#endif
