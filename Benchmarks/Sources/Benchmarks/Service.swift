// Compares the shop of Examples/Service, whose source is linked into this folder, with the same work in prepared SQL.
import ArchiveKit
import References

/// The results of one timed run of several clients.
private struct Turn {
  var rate = 0.0
  /// The number of calls that the slowest client completed, as a fraction of the average for all clients.
  var leastShare = 0.0
  var longestCall = 0.0
}

/// One kind of request, implemented with ArchiveKit and in SQL. Each closure gets the number of the client.
private struct Work {
  let ours: @Sendable (Shop, _ client: Int) async throws -> Void
  let sql: @Sendable (UnsafeMutableRawPointer?, _ client: Int) -> Void

  static func orders(of products: Range<Int>) -> Work {
    Work(
      ours: { shop, _ in try await shop.buy(name("product", products), as: name("buyer", 0..<1000)) },
      sql: { connection, _ in ref_shop_buy(connection, name("product", products), name("buyer", 0..<1000)) })
  }

  static let renewals = Work(
    ours: { shop, _ in check(try await shop.renew(name("token", 0..<10_000))) },
    sql: { connection, _ in ref_shop_renew(connection, name("token", 0..<10_000)) })

  static let requests = Work(
    ours: { shop, _ in check(try await shop.user(ofLogin: name("token", 0..<10_000)) == "buyer0") }, sql: renewals.sql)

  static func counting(_ number: @escaping @Sendable (_ client: Int) -> Int) -> Work {
    Work(
      ours: { try await $0.archives.update(Int.self, forKey: "counter\(number($1))") { ($0 ?? 0) + 1 } },
      sql: { ref_shop_count($0, "counter\(number($1))") })
  }

  private static func name(_ stem: String, _ numbers: Range<Int>) -> String { stem + "\(Int.random(in: numbers))" }
}

/// Eight ArchiveKit clients and eight SQL clients. Each has its own handle or connection, as if on a separate host.
///
/// `@unchecked Sendable` is safe because each connection is used by one thread at a time.
private final class Clients: @unchecked Sendable {
  private let shops: [Shop]
  private let connections: [UnsafeMutableRawPointer?]

  private static var secondsPerTurn: Double { 1.5 }

  init(url: String, sqlURL: String) throws {
    shops = try (0..<8).map { _ in Shop(try Archives(url: url)) }
    connections = (0..<8).map { _ in ref_shop_connect(sqlURL) }
  }

  deinit { for connection in connections { ref_shop_close(connection) } }

  /// Runs ArchiveKit and SQL in turn three times, and returns the run with the median rate for each.
  func compare(_ work: Work, clientCount: Int = 8) -> (ours: Turn, sql: Turn) {
    let turns = (0..<3).map { _ in
      let ours = turn(of: clientCount) { [shops] client, log in
        finish { while log.beginCall() { try await work.ours(shops[client], client) } }
      }
      let sql = turn(of: clientCount) { [self] client, log in
        while log.beginCall() { work.sql(connections[client], client) }
      }
      return (ours, sql)
    }
    return (turns.map(\.0).sorted { $0.rate < $1.rate }[1], turns.map(\.1).sorted { $0.rate < $1.rate }[1])
  }

  private func turn(of clientCount: Int, _ run: @escaping @Sendable (Int, CallLog) -> Void) -> Turn {
    let start = ContinuousClock.now
    let logs = (0..<clientCount).map { _ in CallLog(until: start + .seconds(Self.secondsPerTurn)) }
    inParallel(clientCount) { run($0, logs[$0]) }
    let total = Double(logs.reduce(0) { $0 + $1.count })
    return Turn(
      rate: total / ((.now - start) / .seconds(1)),
      leastShare: Double((logs.map(\.count).min() ?? 0) * clientCount) / total,
      longestCall: (logs.map(\.longestCall).max() ?? .zero) / .seconds(1))
  }
}

/// Counts one client's calls until a deadline, and keeps the duration of the longest.
///
/// `@unchecked Sendable` is safe because one client writes the log, and it is read only after that client has ended.
private final class CallLog: @unchecked Sendable {
  private(set) var count = 0
  private(set) var longestCall = Duration.zero
  private let end: ContinuousClock.Instant
  private var lastStart = ContinuousClock.now

  init(until end: ContinuousClock.Instant) { self.end = end }

  /// Records the end of the previous call and the start of the next. Returns false once the time is up.
  func beginCall() -> Bool {
    let now = ContinuousClock.now
    longestCall = max(longestCall, now - lastStart)
    lastStart = now
    if now < end { count += 1 }
    return now < end
  }
}

func measureService(postgres: String, pooled: String) throws {
  func delayed(_ url: String) -> String {
    var parts = URLComponents(string: url)
    let port = ref_relay_start(Int32(parts?.port ?? 0), 2000)
    parts?.port = Int(port)
    return parts?.string ?? url
  }
  let shop = Shop(try Archives(url: postgres + "?table=shop"))
  try stock(shop)
  ref_shop_create(postgres)
  let direct = delayed(postgres)
  for (route, url) in [("directly", direct), ("through PgBouncer", delayed(pooled))] {
    let clients = try Clients(url: url + "?table=shop", sqlURL: direct)
    Table.start("A service with 8 clients and 2 ms to the server, \(route)")
    func row(_ title: String, _ turns: (ours: Turn, sql: Turn), atLeast target: Double?) {
      let ratio = turns.ours.rate / turns.sql.rate
      Table.row(
        title, Table.number(turns.ours.rate), "SQL " + Table.number(turns.sql.rate), Table.number(ratio) + "×",
        Table.verdict("≥", target) { ratio >= $0 })
    }
    row("Orders a second", clients.compare(.orders(of: 0..<1000)), atLeast: 0.4)
    row("Orders a second, all for the same three products", clients.compare(.orders(of: 0..<3)), atLeast: 0.4)
    row("Renewals of logins a second", clients.compare(.renewals), atLeast: 0.4)
    row("Renewals a second, each with a load of the login", clients.compare(.requests), atLeast: 0.4)
    let hot = clients.compare(.counting { _ in 8 })
    row("Updates of one key a second", hot, atLeast: 0.5)
    Table.cost(
      "The slowest client's share of those updates, against an even share", hot.ours.leastShare, over: "SQL",
      hot.sql.leastShare, unit: Table.number
    )
    Table.cost("The longest of those updates", hot.ours.longestCall, over: "SQL", hot.sql.longestCall)
    let eight = clients.compare(.counting { $0 })
    let one = clients.compare(.counting { $0 }, clientCount: 1)
    row("Updates of disjoint keys a second", eight, atLeast: nil)
    row(
      "That rate over the rate of one client",
      (Turn(rate: eight.ours.rate / one.ours.rate), Turn(rate: eight.sql.rate / one.sql.rate)), atLeast: nil)
  }
  finish { check(try await shop.audit() == 2000 * 1_000_000_000) }
  check(try shop.archives.verify().damaged.isEmpty)
}

private func stock(_ shop: Shop) throws {
  try shop.archives.batch { batch in
    for number in 0..<1000 {
      for user in ["buyer", "seller"] { try batch.save(1_000_000_000, forKey: user + "\(number)", in: shop.balances) }
      let product = Shop.Product(seller: "seller\(number % 100)", price: 5, stock: 1_000_000)
      try batch.save(product, forKey: "product\(number)", in: shop.products)
    }
    for number in 0..<10_000 {
      try batch.save("buyer0", forKey: "token\(number)", in: shop.logins, expiresIn: Shop.loginLifetime)
    }
  }
}
