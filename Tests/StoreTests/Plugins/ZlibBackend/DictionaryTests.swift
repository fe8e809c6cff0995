import TestSupport
import Testing

@Archivable private struct Contact: Equatable {
  var name: String
  var phone: String
  var age: Int
  var tags = ["family", "work"]

  init(_ number: Int) {
    name = "Person number \(number)"
    phone = "555-\(number)"
    age = 18 + number
  }
}

@Suite struct DictionaryTests {
  @Test(arguments: Schemes.plain)
  func smallValuesShrinkAndEveryReaderLoadsThem(scheme: String) throws {
    let scratch = try Scratch()
    let url = scratch.url("zlib+" + scheme)
    let archives = try Archives(configuration: StoreConfiguration(url: url, options: ["dictionary": "true"]))
    try archives.transaction { for number in 0..<3 { try $0.save(Contact(number), forKey: "contact:\(number)") } }
    try archives.save(Contact(3), forKey: "contact:3")
    let stored = try #require(try Archives(url: scratch.url(scheme)).loadData(forKey: "contact:3"))
    #expect(try stored.count * 100 <= Archiver().encode(Contact(3)).count * 36)

    let reader = try Archives(url: url)
    let copy = try Archives(url: "zlib+memory:")
    #expect(
      try reader.entries(Contact.self).map(\.value) == (0...3).map(Contact.init) && reader.verify().damaged.isEmpty)
    _ = try Archives(url: url).copy(to: copy)
    #expect(try copy.load(Contact.self, forKey: "contact:1") == Contact(1))
  }

  @Test func aFailedCommitLeavesNoDictionaryToRelyOn() throws {
    let url = try Scratch().url("zlib+lmdb", options: "create=true")
    let archives = try Archives(url: url + "&dictionary=true")
    try archives.save(Data(count: 20_000), forKey: "contact:0")
    #expect(failure { try archives.save(Contact(0), forKey: "contact:0", if: .absent) }?.kind == .conflict)
    try archives.save(Contact(1), forKey: "contact:1")
    #expect(try Archives(url: url).load(Contact.self, forKey: "contact:1") == Contact(1))
  }

  @Test(arguments: ProtectionTests.layers, ["%@+zlib+lmdb", "zlib+%@+lmdb"])
  func aLayerAddedAboveOrBelowKeepsEveryValue(layer: String, template: String) throws {
    let scratch = try Scratch()
    let before = try Archives(url: scratch.url("zlib+lmdb", options: "dictionary=true"))
    for number in 0..<5 { try before.save(Contact(number), forKey: "contact:\(number)") }
    let url = scratch.url(template.replacing("%@", with: layer), options: "dictionary=true")
    let migrating = try Archives(url: url + "&migrate=true")
    guard !url.hasPrefix("encrypted+") else {
      // The dictionary would stay plaintext.
      #expect(failure { try migrating.rewrite() }?.remedy?.contains("zlib+encrypted+") == true)
      return try before.save(Contact(5), forKey: "contact:5")
    }
    #expect(try migrating.rewrite().damaged.isEmpty)
    #expect(try Archives(url: url).entries(Contact.self).map(\.value) == (0..<5).map(Contact.init))
  }

  @Test func theFirstValuesOfTwoModelsAreSavedAtOnce() throws {
    for _ in 0..<20 {
      let url = try Scratch().url("zlib+lmdb", options: "dictionary=true")
      let archives = try Archives(url: url)
      let values = try [Archiver().encode(Contact(1)), Archiver().encode(["a": 1])]
      try inThreads(2) { try archives.saveData(values[$0], forKey: "order-\($0)") }
      #expect(try (0..<2).map { try Archives(url: url).loadData(forKey: "order-\($0)") } == values)
    }
  }

  @Test(arguments: 0..<2, ["zlib+", "zlib+checked+"])
  func eitherCopyOfADictionaryStandsInForTheOther(position: Int, layers: String) throws {
    let store = MemoryStore()
    let backends = BackendRegistry.standard(given: store)
    func open() throws -> Archives { try Archives(url: layers + "given:?dictionary=true", backends: backends) }
    let warm = try open()
    try warm.save(Contact(0), forKey: "contact:0")
    let name = try store.recordNames()[position]
    try store.replaceRecords(name, with: #require(store.read(ReservedKey.prefix + name)).data.dropLast(9))
    #expect(try open().load(Contact.self, forKey: "contact:0") == Contact(0) && warm.verify().damaged.count == 1)
    try warm.save(Contact(1), forKey: "contact:1")
    #expect(try open().rewrite().damaged.isEmpty && open().verify().damaged.isEmpty)
    #expect(try open().entries(Contact.self).map(\.value) == [Contact(0), Contact(1)])
  }

  @Test(arguments: [ArchiveFormat.binary, .xml])
  func aDictionaryHoldsNoValue(format: ArchiveFormat) throws {
    struct Record: Codable { var text = "secret", bytes = Data("secret"), table = ["secret": 0x7365_6372_6574_2121] }
    let store = MemoryStore()
    let backends = BackendRegistry.standard(given: store)
    let archives = try Archives(url: "zlib+given:?dictionary=true", backends: backends)
    var contact = Contact(1)
    contact.name = "secret"
    let values = try [
      "a": Archiver(format: format).encode(Record()), "b": Archiver(format: format).encode(contact),
      "c": PlistValue.dictionary(["secret": .bool(true)]).encoded(as: format), "d": Data("secret"),
    ]
    for (key, data) in values { try archives.saveData(data, forKey: key) }
    let records = try store.withSnapshot { try $0.entries(in: KeyScan(prefix: ReservedKey.prefix)) }.map(\.value.data)
    for secret in ["secret", "c2VjcmV0", "555-1", "\(0x7365_6372_6574_2121)"] {
      #expect(!records.contains { $0.contains(Data(secret)) })
    }
    #expect(records.count == (format == .binary ? 4 : 0))
    #expect(records.contains { $0.contains(Data("phone")) } == (format == .binary))
    #expect(try values.allSatisfy { try archives.loadData(forKey: $0) == $1 })
  }

  #if Encryption
    @Test(arguments: 0..<2, [Data(), Data(count: 300)])
    func aCopyThatNoLongerLooksEncryptedIsOnlyDamaged(position: Int, replacement: Data) throws {
      let store = MemoryStore()
      let backends = try BackendRegistry.standard(given: store)
        .adding(.encrypted(keys: [EncryptionKey()]))
      func open() throws -> Archives { try Archives(url: "zlib+encrypted+given:?dictionary=true", backends: backends) }
      try open().save(Contact(0), forKey: "contact:0")
      try store.replaceRecords(store.recordNames().filter { $0.hasPrefix("z:") }[position], with: replacement)
      #expect(try open().load(Contact.self, forKey: "contact:0") == Contact(0) && open().verify().damaged.count == 1)
      try open().save(Contact(1), forKey: "contact:1")
      #expect(try open().rewrite().damaged.isEmpty && open().verify().damaged.isEmpty)
      #expect(try open().entries(Contact.self).map(\.value) == [Contact(0), Contact(1)])
    }

    @Test func theWrongLayersRemoveNoDictionary() throws {
      let store = MemoryStore()
      let backends = BackendRegistry.standard(given: store)
      try Archives(url: "zlib+given:?dictionary=true", backends: backends).save(Contact(0), forKey: "contact:0")
      let names = try store.recordNames()
      let encrypting = try backends.adding(.encrypted(keys: [EncryptionKey()]))
      let wrong = try Archives(url: "zlib+encrypted+given:?dictionary=true", backends: encrypting)
      #expect((try? wrong.rewrite())?.damaged.isEmpty != true)
      #expect(try Set(store.recordNames()).isSuperset(of: names))
    }

    @Test func aDictionaryIsEncryptedRotatedAndBackedUp() throws {
      let scratch = try Scratch()
      let old = try EncryptionKey()
      let new = try EncryptionKey()
      func open(_ name: String, _ keys: EncryptionKey...) throws -> Archives {
        try Archives(
          url: "zlib+encrypted+lmdb:\(scratch[name])?dictionary=true",
          backends: .standard.adding(.encrypted(keys: keys)))
      }
      try open("store", old).save(Contact(1), forKey: "contact:1")
      #expect(try scratch.read("store/data.mdb").firstRange(of: Data("Person".utf8)) == nil)
      #expect(try open("store", new, old).rewrite().damaged.isEmpty)
      try open("store", new).backup(to: scratch["backup"])
      #expect(try open("backup", new).load(Contact.self, forKey: "contact:1") == Contact(1))
    }
  #endif

  @Test func aLargeArchiveIsNoLargerByDefaultThanAtLevelSix() throws {
    var random = SeededGenerator(seed: 1)
    let prose = (0..<50_000).map { _ in random.pick(["keyed", "archive", "store", "of", "the", "value"]) }.joined(
      separator: " ")
    for data in try [Archiver().encode((0..<5000).map(Contact.init)), Archiver().encode(prose)] {
      #expect(
        try ZlibTransform().encode(data, forKey: "a").count <= ZlibTransform(level: 6).encode(data, forKey: "a").count)
    }
  }
}
