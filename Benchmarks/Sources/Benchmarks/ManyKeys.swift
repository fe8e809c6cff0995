import ArchiveKit
import References

/// Decodes a row that a C library passes to its callback, so that the baseline does the same work as a load.
private let decodeRow: @convention(c) (UnsafeRawPointer?, Int, UnsafeRawPointer?, Int) -> Void = {
  key, length, value, size in
  let key = String(decoding: UnsafeRawBufferPointer(start: key, count: length), as: UTF8.self)
  let contact = try? Unarchiver().decode(Contact.self, from: Data(UnsafeRawBufferPointer(start: value, count: size)))
  check(contact != nil && !key.isEmpty)
}

extension Workload {
  func fill(_ archives: Archives, count: Int) throws -> ArchiveCollection<Contact> {
    let contacts = archives.collection("c", of: Contact.self)
    for start in stride(from: 0, to: count, by: 10_000) {
      try archives.batch { batch in
        for number in start..<min(start + 10_000, count) {
          try batch.save(Contact(PlainContact(number: number)), forKey: Self.key(number), in: contacts)
        }
      }
    }
    return contacts
  }

  func measureScans(postgres: String) throws {
    Table.start("Scanning ten times the keys", columns: "Case | 100,000 keys | 10,000 | Ratio | Target")
    for scheme in ["memory", "file", "defaults", "lmdb", "sqlite", "postgres"] {
      let walks = try [100_000, 10_000].map { count in
        let url =
          switch scheme {
          case "memory": "memory:?"
          case "defaults": "defaults:scan\(count)?"
          case "postgres": "\(postgres)?table=scan\(count)"
          default: "\(scheme):\(folder)/scan-\(scheme)\(count)?"
          }
        let contacts = try fill(Archives(url: url + "&durability=relaxed"), count: count)
        return {
          var seen = 0
          try contacts.forEach { _, _ in seen += 1 }
          check(seen == count)
        }
      }
      let times = try race(walks[0], walks[1])
      Table.cost("`\(scheme):`", times[0], over: "", times[1], atMost: 12)
      try Table.cost(
        "`\(scheme):`, peak memory", Double(heap(walks[0]).peak), over: "", Double(heap(walks[1]).peak),
        unit: Table.size)
    }
  }

  func measureManyKeys(postgres: String) throws {
    Table.start("Many keys")
    try measureCursor()
    let archives = try open(postgres + "?table=many", keys: 2000)
    ref_postgres_open(postgres)
    for number in 0..<2000 { ref_postgres_write(Self.key(number), bytes, bytes.count) }
    let some = (0..<100).map { Self.key($0 * 19) }
    let reads = try race(
      { check(try archives.load(Contact.self, forKeys: some).count == 100) },
      { check(ref_postgres_rows("many", "{\(some.joined(separator: ","))}", decodeRow) == 100) },
      { check(try archives.entries(Contact.self, after: some[20], limit: 100).count == 100) },
      { check(ref_postgres_rows("page", some[20], decodeRow) == 100) }, seconds: 4)
    Table.cost("PostgreSQL, load 100 keys", reads[0], over: "one query, decoded", reads[1], atMost: 1.3)
    Table.cost("PostgreSQL, a page of 100", reads[2], over: "one query, decoded", reads[3], atMost: 1.3)
    func transact(threads: Int) {
      inParallel(threads) { thread in
        for _ in 0..<240 / threads {
          try archives.transaction { transaction in
            // Simulate the application's own work, during which other threads must be able to commit.
            usleep(1000)
            for key in ["a\(thread)", "b\(thread)"] { try transaction.update(Int.self, forKey: key) { ($0 ?? 0) + 1 } }
          }
        }
      }
    }
    let shared = try race({ transact(threads: 8) }, { transact(threads: 1) })
    Table.faster(
      "PostgreSQL, transactions of 1 ms on disjoint keys, 8 threads", shared[0] / 240, than: "one thread",
      shared[1] / 240)
  }

  private func measureCursor() throws {
    let archives = try Archives(url: "lmdb:\(folder)/cursor")
    let contacts = try fill(archives, count: 100_000)
    ref_lmdb_open(folder + "/bare-cursor")
    ref_lmdb_begin()
    for number in 0..<100_000 {
      let value = Array(try Archiver().encode(Contact(PlainContact(number: number))))
      ref_lmdb_put("c:" + Self.key(number), value, value.count)
    }
    ref_lmdb_commit()
    let scans = try race(
      { try contacts.forEach { key, _ in check(!key.isEmpty) } }, { check(ref_lmdb_scan(decodeRow) == 100_000) },
      { finish { try await contacts.forEach { key, _ in check(!key.isEmpty) } } }, seconds: 6)
    Table.cost("LMDB, scan 100,000", scans[0], over: "C cursor, decoded", scans[1], atMost: 1.15)
    Table.cost("LMDB, `async` scan", scans[2], over: "blocking", scans[0], atMost: 1.2)
    let next = keys(100_000)
    let transfers = try race(
      {
        try archives.transaction { transaction in
          for key in [next(), next()] {
            guard let contact = try transaction.load(forKey: key, in: contacts) else { return check(false) }
            contact.age += 1
            try transaction.save(contact, forKey: key, in: contacts)
          }
        }
      },
      {
        ref_lmdb_begin()
        for key in ["c:" + next(), "c:" + next()] {
          var size = 0
          let contact = try Unarchiver().decode(Contact.self, from: Data(bytes: ref_lmdb_get(key, &size), count: size))
          contact.age += 1
          try Archiver().encode(contact).withUnsafeBytes { ref_lmdb_put(key, $0.baseAddress, $0.count) }
        }
        ref_lmdb_commit()
      }, seconds: 4)
    Table.cost("LMDB, a transaction on two keys", transfers[0], over: "C API, decoded", transfers[1], atMost: 1.3)
  }

  /// Compares index lookups in a transaction that has made many writes with those in one that has made few.
  ///
  /// Both transactions are open at once, so that their lookups can take turns. Neither is committed.
  private func measureLookupsInTransactions(
    on archives: Archives, in contacts: ArchiveCollection<Contact>, by byPhone: ArchiveIndex<Contact, String>
  ) throws {
    struct Measured: Error {}
    func lookups(in transaction: ArchiveTransaction, afterWrites count: Int) throws -> () throws -> Void {
      for number in 2_000_000..<2_000_000 + count {
        try transaction.save(Contact(PlainContact(number: number)), forKey: "new\(number)", in: contacts)
      }
      var number = 0
      func lookUp() throws {
        number = (number + 7919) % 10_000
        check(try transaction.entries(in: contacts, where: byPhone, equals: "555-\(number)").count == 1)
      }
      // The first lookup indexes the transaction's writes so far, so keep it out of the measurement.
      try lookUp()
      return lookUp
    }
    do {
      try archives.transaction { long in
        try archives.transaction { short in
          let times = try race(lookups(in: long, afterWrites: 100_000), lookups(in: short, afterWrites: 10), seconds: 2)
          Table.cost(
            "Look up in a unique index, in a transaction of 100,000 writes", times[0], over: "of 10 writes", times[1],
            atMost: 1.25)
          throw Measured()
        }
      }
    } catch is Measured {}
  }

  func measureIndexes() throws {
    let byPhone = ArchiveIndex<Contact, String>("phone", unique: true) { $0.phone }
    var peaks: [[Double]] = []
    Table.start("A million records on LMDB")
    for count in [100_000, 1_000_000] {
      let archives = try Archives(url: "lmdb:\(folder)/index\(count)?durability=relaxed")
      let contacts = try fill(archives, count: count).indexed(by: byPhone)
      peaks.append(
        try [
          heap { try contacts.buildIndex(byPhone) }.peak, heap { _ = try contacts.rewrite() }.peak,
          heap { try archives.backup(to: "\(folder)/backup\(count)") }.peak,
        ].map(Double.init))
      guard count == 1_000_000 else { continue }
      var number = 0
      func next() -> Int {
        number = (number + 7919) % count
        return number
      }
      let times = try race(
        { check(try contacts.entries(where: byPhone, equals: "555-\(next())").count == 1) },
        { check(try contacts.load(forKey: Self.key(next())) != nil) }, seconds: 3)
      Table.cost("Look up in a unique index", times[0], over: "load by key", times[1], atMost: 3)
      try measureLookupsInTransactions(on: archives, in: contacts, by: byPhone)
    }
    for (row, name) in ["Build an index", "Rewrite", "Back up"].enumerated() {
      Table.cost(
        "\(name), peak memory", peaks[1][row], over: "100,000 records", peaks[0][row], atMost: 1.5, unit: Table.size)
    }
  }
}
