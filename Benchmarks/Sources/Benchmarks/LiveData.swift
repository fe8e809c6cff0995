import ArchiveKit
import References

/// A second process that measures how soon a change is noticed. It writes the time to its standard output for each new
/// value.
enum Echo {
  static let flag = "--echo"
  nonisolated(unsafe) private static var archives: Archives?

  /// Runs in the child process. The first argument is the store's URL.
  ///
  /// With no other argument it uses an ArchiveKit observer. For the baseline, a second argument is a path to watch with
  /// inotify, or the URL of a PostgreSQL server to LISTEN to.
  static func serve(_ arguments: [String]) throws -> Never {
    let store = try Archives(url: arguments[0])
    archives = store
    let wake: @convention(c) () -> Void = {
      check((try? Echo.archives?.load(Int.self, forKey: "tick")) != nil)
      Echo.answer()
    }
    switch arguments.dropFirst().first {
    case nil: finish { for try await _ in store.values(Int.self, forKey: "tick") { answer() } }
    case let path?:
      answer()
      path.hasPrefix("/") ? ref_inotify_listen(path, wake) : ref_postgres_listen(path, wake)
    }
    exit(1)
  }

  private static func answer() {
    withUnsafeBytes(of: DispatchTime.now().uptimeNanoseconds) { _ = write(1, $0.baseAddress, 8) }
  }

  /// Returns the median time from the return of a save until the child process has noticed it.
  static func latency(of archives: Archives, _ arguments: String..., signal: () -> Void = {}) throws -> Double {
    let child = Process()
    let answers = Pipe()
    child.executableURL = URL(filePath: "/proc/self/exe").resolvingSymlinksInPath()
    child.arguments = [flag] + arguments
    child.standardOutput = answers
    try archives.save(-1, forKey: "tick")
    try child.run()
    defer { kill(child.processIdentifier, SIGKILL) }
    func nextAnswer() -> Double {
      Double(answers.fileHandleForReading.readData(ofLength: 8).withUnsafeBytes { $0.loadUnaligned(as: UInt64.self) })
    }
    _ = nextAnswer()
    usleep(200_000)
    return try (0..<101).map { tick in
      usleep(20_000)
      try archives.save(tick, forKey: "tick")
      let committed = Double(DispatchTime.now().uptimeNanoseconds)
      signal()
      return (nextAnswer() - committed) / 1e9
    }.sorted()[50]
  }
}

extension Workload {
  func measureObservers(postgres: String) throws {
    Table.start("Observers")
    let url = "lmdb:\(folder)/observed"
    let bell = folder + "/bell"
    let archives = try open(url, keys: 1000)
    let next = keys(1000)
    try Data().write(to: URL(filePath: bell))
    try Table.cost(
      "LMDB, from a commit to another process", Echo.latency(of: archives, url), over: "inotify and a load",
      Echo.latency(of: archives, url, bell) { utimes(bell, nil) }, atMost: 3)
    let remote = try Archives(url: postgres + "?table=observed")
    ref_postgres_open(postgres)
    try Table.cost(
      "PostgreSQL, from a commit to another process", Echo.latency(of: remote, postgres + "?table=observed"),
      over: "LISTEN and a load",
      Echo.latency(of: remote, postgres + "?table=observed", postgres, signal: ref_postgres_notify), atMost: 3)

    let quiet = try open("lmdb:\(folder)/unobserved", keys: 1000)
    let observers = (0..<1000).map { number in
      Task.detached { for try await _ in archives.values(Int.self, forKey: "other\(number)") {} }
    }
    defer { for observer in observers { observer.cancel() } }
    sleep(1)
    let before = clock()
    sleep(5)
    Table.cost(
      "1,000 idle observers, processor time a second", Double(clock() - before) / 5e6, over: "1% of a core", 0.01,
      atMost: 1)
    let writes = try race(
      { try archives.saveData(data, forKey: next()) }, { try quiet.saveData(data, forKey: next()) }, seconds: 5)
    Table.cost("Durable save beside 1,000 observers", writes[0], over: "no observers", writes[1], atMost: 1.25)
  }

  func measureCache() throws {
    Table.start("Expiry and the cache, on LMDB")
    let plain = try open("lmdb:\(folder)/lasting", keys: 10_000)
    let next = keys(10_000)
    let cache = try open("cache+lmdb:\(folder)/cache?capacity=100000000", keys: 10_000)
    let expiring = try Archives(url: "lmdb:\(folder)/expiring")
    try expiring.batch { for _ in 0..<10_000 { try $0.save(contact, forKey: next(), expiresIn: .seconds(3600)) } }
    func load(from archives: Archives) -> () throws -> Void {
      { check(try archives.load(Contact.self, forKey: next()) != nil) }
    }
    let times = try race(load(from: plain), load(from: expiring), load(from: cache), seconds: 3)
    Table.cost("Load with a deadline", times[1], over: "plain", times[0], atMost: 1.5)
    Table.cost("Cache hit", times[2], over: "plain", times[0], atMost: 1.3)

    // Zipf's law over 10,000 keys, of which 1,000 fit.
    let small = try Archives(url: "cache+memory:?capacity=\(1000 * data.count)")
    var recent: [Int] = []
    var hits: Double = 0
    var exactHits: Double = 0
    srand48(1)
    for _ in 0..<50_000 {
      let rank = Int(exp(drand48() * log(10_000)))
      if try small.loadData(forKey: Self.key(rank)) != nil {
        hits += 1
      } else {
        try small.saveData(data, forKey: Self.key(rank))
      }
      if let place = recent.lastIndex(of: rank) {
        exactHits += 1
        recent.remove(at: place)
      }
      recent = recent.suffix(999) + [rank]
    }
    Table.row(
      "Hit rate on a Zipf trace", Table.number(hits / 500) + "%", "exact LRU " + Table.number(exactHits / 500) + "%",
      Table.number((exactHits - hits) / 500) + " points", Table.verdict("≤", 2) { (exactHits - hits) / 500 <= $0 })
  }
}
