import ArchiveKit
import References

/// What the benchmarks of stores share: a scratch folder, and one contact's archive to be stored under many keys.
struct Workload {
  let folder: String
  let contact = Contact(PlainContact(number: 12_345))
  let data: Data
  let bytes: [UInt8]

  init(folder: String) throws {
    self.folder = folder
    // Encode through a store, so that the bytes include the checksum that stores add.
    let archives = try Archives(url: "memory:")
    try archives.save(contact, forKey: "contact")
    data = try archives.loadData(forKey: "contact") ?? Data()
    bytes = Array(data)
  }

  /// Returns a closure that cycles through `count` keys in a scattered order.
  func keys(_ count: Int) -> () -> String {
    let keys = (0..<count).map { Self.key($0 * 7919 % count) }
    var position = 0
    return {
      position = (position + 1) % count
      return keys[position]
    }
  }

  static func key(_ number: Int) -> String { "c\(1_000_000 + number)" }

  func open(_ url: String, keys count: Int) throws -> Archives {
    let archives = try Archives(url: url)
    try archives.batch { for number in 0..<count { $0.saveData(data, forKey: Self.key(number)) } }
    return archives
  }

  func measureLMDB() throws {
    let archives = try open("lmdb:\(folder)/lmdb", keys: 100_000)
    let next = keys(100_000)
    func write(_ keys: some Sequence<String>) {
      ref_lmdb_begin()
      for key in keys { ref_lmdb_put(key, bytes, bytes.count) }
      ref_lmdb_commit()
    }
    ref_lmdb_open(folder + "/bare-lmdb")
    write((0..<100_000).map(Self.key))
    Table.start("LMDB, 100,000 keys")
    let reads = try race(
      { check(ref_lmdb_read(next()) == bytes.count) },
      { check(try archives.loadData(forKey: next())?.count == bytes.count) },
      { check(try archives.load(Contact.self, forKey: next())?.age == contact.age) })
    Table.cost("Read bytes", reads[1], over: "C API", reads[0], atMost: 1.5)
    Table.cost("Load a contact", reads[2], over: "C API, bytes only", reads[0], atMost: 2)
    for (name, store) in [("LMDB", archives), ("memory", try open("memory:", keys: 1000))] {
      let keys = (0..<10_000).map { Self.key($0 % 1000) }
      let age = contact.age
      let loads = try race(
        { finish { for key in keys { check(try await store.load(Contact.self, forKey: key)?.age == age) } } },
        { for key in keys { check(try store.load(Contact.self, forKey: key)?.age == age) } })
      Table.cost("`async` load, \(name)", loads[0] / 10_000, over: "blocking", loads[1] / 10_000, atMost: 1.5)
    }
    let saves = try race({ try archives.save(contact, forKey: next()) }, { write([next()]) }, seconds: 3)
    Table.cost("Durable save", saves[0], over: "C API", saves[1], atMost: 1.2)
    let many = (0..<10_000).map(Self.key)
    let batches = try race(
      { try archives.batch { for key in many { $0.saveData(data, forKey: key) } } }, { write(many) })
    Table.cost("Batch of 10,000 values", batches[0], over: "C API", batches[1], atMost: 1.5)
    func save(threads: Int) {
      inParallel(threads) { [data] thread in
        for number in 0..<480 / threads { try archives.saveData(data, forKey: Self.key(thread * 480 + number)) }
      }
    }
    let shared = try race({ save(threads: 16) }, { save(threads: 1) }, seconds: 3)
    Table.faster("Durable save, 16 writers", shared[0] / 480, than: "one writer", shared[1] / 480, atLeast: 4)
  }

  func measureSQLite() throws {
    let archives = try open("sqlite:\(folder)/ours.db", keys: 2000)
    let next = keys(2000)
    ref_sqlite_open(folder + "/bare.db")
    for number in 0..<2000 { ref_sqlite_write(Self.key(number), bytes, bytes.count) }
    Table.start("SQLite")
    let reads = try race(
      { check(try archives.loadData(forKey: next())?.count == bytes.count) },
      { check(ref_sqlite_read(next()) == bytes.count) })
    Table.cost("Read", reads[0], over: "prepared statement", reads[1], atMost: 1.3)
    // Change the value each time, since SQLite skips a write that changes nothing.
    var value = bytes
    func changed() -> [UInt8] {
      value[100] &+= 1
      value[101] &+= value[100] == 0 ? 1 : 0
      return value
    }
    let writes = try race(
      { try archives.saveData(Data(changed()), forKey: next()) }, { ref_sqlite_write(next(), changed(), bytes.count) },
      seconds: 3)
    Table.cost("Durable write", writes[0], over: "prepared statement", writes[1], atMost: 1.2)
  }

  func measureFiles() throws {
    let archives = try open("\(folder)/files", keys: 1000)
    let next = keys(1000)
    let bare = folder + "/files"
    let paths = (0..<1000).map { "\(folder)/files/\(Self.key($0 * 7919 % 1000))" }
    var position = 0
    func nextPath() -> String {
      position += 1
      return paths[position % 1000]
    }
    Table.start("Files and defaults")
    let reads = try race(
      { check(try archives.loadData(forKey: next())?.count == bytes.count) },
      { check(ref_file_read(nextPath()) == bytes.count) })
    Table.cost("Files, read", reads[0], over: "system calls", reads[1], atMost: 1.5)
    let writes = try race(
      { try archives.saveData(data, forKey: next()) },
      { ref_file_write(bare, bare + "/new", nextPath(), bytes, bytes.count) }, seconds: 3)
    Table.cost("Files, durable write", writes[0], over: "system calls", writes[1], atMost: 1.5)
    let domain = try open("defaults:bench", keys: 100)
    let nextSetting = keys(100)
    let theirs = UserDefaults(suiteName: "bench")
    let file = folder + "/bench.plist"
    let settings = try race(
      { check(try domain.loadData(forKey: nextSetting())?.count == bytes.count) },
      { check(theirs?.data(forKey: nextSetting())?.count == bytes.count && ref_file_size(file) > 0) })
    Table.cost("Defaults, read", settings[0], over: "UserDefaults and `stat`", settings[1], atMost: 1)
  }

  func measureZlib() throws {
    Table.start("zlib over the memory store")
    let archives = try Archives(url: "zlib+memory:?level=6")
    let large = try Coder.ours(Contact.self, 10_000).data
    for value in [data, large] {
      let plain = Array(value)
      let name = Table.size(Double(value.count))
      var packed = [UInt8](repeating: 0, count: plain.count + 100)
      let size = ref_deflate(plain, plain.count, &packed, plain.count + 100)
      let writes = try race(
        { try archives.saveData(value, forKey: "v") },
        { check(ref_deflate(plain, plain.count, &packed, plain.count + 100) == size) })
      Table.cost("Write \(name), level 6", writes[0], over: "reused stream", writes[1], atMost: 1.2)
      let reads = try race(
        { check(try archives.loadData(forKey: "v")?.count == plain.count) },
        { check(ref_inflate(packed, size, plain.count) == plain.count) })
      Table.cost("Read \(name)", reads[0], over: "reused stream", reads[1], atMost: 1.2)
    }
    let base = MemoryStore()
    let backends: BackendRegistry = [.zlib, Backend(scheme: "base", summary: "", capabilities: .records) { _ in base }]
    let usual = try Archives(url: "zlib+base:?dictionary=true", backends: backends)
    func size(_ key: String) -> Double { Double(base.read(key)?.data.count ?? 0) }
    let writes = try race({ try usual.saveData(large, forKey: "v") }, { try archives.saveData(large, forKey: "v") })
    Table.faster(
      "Write \(Table.size(Double(large.count))), by default", writes[0], than: "level 6", writes[1], atLeast: 3)
    let thorough = try ZlibTransform(level: 6).encode(large, forKey: "v").count
    Table.cost(
      "The size of that value, by default", size("v"), over: "level 6", Double(thorough), atMost: 1, unit: Table.size)
    try usual.save(Contact(PlainContact(number: 7)), forKey: "c1")
    try usual.save(contact, forKey: "c2")
    Table.cost(
      "One contact's size, with `dictionary=true`", size("c2"), over: "plain", Double(data.count), atMost: 0.35,
      unit: Table.size)
  }

  func measurePostgres(url: String) throws {
    let archives = try open(url, keys: 2000)
    let next = keys(2000)
    ref_postgres_open(url)
    for number in 0..<2000 { ref_postgres_write(Self.key(number), bytes, bytes.count) }
    Table.start("PostgreSQL on the loopback address")
    let reads = try race(
      { check(try archives.loadData(forKey: next())?.count == bytes.count) },
      { check(ref_postgres_read(next()) == bytes.count) }, seconds: 3)
    Table.cost("Read", reads[0], over: "prepared libpq", reads[1], atMost: 1.3)
    let writes = try race(
      { try archives.saveData(data, forKey: next()) }, { ref_postgres_write(next(), bytes, bytes.count) }, seconds: 3)
    Table.cost("Durable write", writes[0], over: "prepared libpq", writes[1], atMost: 1.3)
  }

  func compareBackends(postgres: String) throws {
    Table.start("Each backend with 1,000 contacts", columns: "Backend | Load | Save | Save, relaxed | List the keys")
    let urls = ["file", "lmdb", "sqlite", "zlib", "zlib+lmdb"].map { "\($0):\(folder)/each-\($0)?" }
    for url in ["memory:?"] + urls + ["defaults:each?", postgres + "?table=each"] {
      let archives = try open(url, keys: 1000)
      let relaxed = try Archives(url: url + "&durability=relaxed")
      let next = keys(1000)
      // Change the value each time, since SQLite skips a write that changes nothing.
      var number = 0
      func changed() -> Contact {
        number += 1
        contact.phone = "555-\(10_000 + number % 89_999)"
        return contact
      }
      let times = try race(
        { try archives.save(changed(), forKey: next()) }, { try relaxed.save(changed(), forKey: next()) })
      let reads = try race(
        { check(try archives.load(Contact.self, forKey: next())?.age == contact.age) },
        { check(try archives.keys().count == 1000) })
      Table.row(
        "`\(url.prefix { $0 != ":" }):`", Table.time(reads[0]), Table.time(times[0]), Table.time(times[1]),
        Table.time(reads[1]))
    }
  }
}
