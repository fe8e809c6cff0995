import ArchiveKit
import References

@Archivable struct Order {
  var number: String
  var customer: String
  var status: String
  var cents: Int
  var placed: Date

  static let byNumber = ArchiveIndex<Order, String>("number", unique: true) { $0.number }
  static let byCustomer = ArchiveIndex<Order, String>("customer") { $0.customer }
  static let byPlaced = ArchiveIndex<Order, Date>("placed") { $0.placed }

  /// Makes a sample order. Each round of 100,000 orders is from 2,000 customers, who have 50 each, in a scattered
  /// order.
  init(_ position: Int) {
    number = "A-\(10_000_000 + position)"
    customer = Self.customer(position * 7919 % 2000, inRound: position / 100_000)
    status = ["open", "paid", "shipped"][position % 3]
    cents = position * 37 % 90_000
    placed = Date(timeIntervalSinceReferenceDate: 800_000_000 + Double(position) * 61.25)
  }

  static func key(_ position: Int) -> String { "o\(1_000_000 + position)" }

  /// Returns a customer's name. Names of later rounds sort between those of earlier ones, so inserts spread over the
  /// index.
  static func customer(_ number: Int, inRound round: Int) -> String { "customer-\(100_000 + number * 20 + round)" }
}

/// A common interface to the orders in an ArchiveKit store, and to those in a plain SQLite table.
private struct OrderKeeper {
  var insert: ([(key: String, order: Order)]) throws -> Void
  var load: (_ key: String) throws -> Int
  var query: (_ customer: String) throws -> Int
  var close: () throws -> Void

  init(url: String) throws {
    let archives = try Archives(url: url + (url.contains("?") ? "&" : "?") + "durability=relaxed")
    let orders = archives.collection("orders", of: Order.self)
      .indexed(by: Order.byNumber).indexed(by: Order.byCustomer).indexed(by: Order.byPlaced)
    insert = { rows in try archives.batch { for (key, order) in rows { try $0.save(order, forKey: key, in: orders) } } }
    load = { try orders.load(forKey: $0) == nil ? 0 : 1 }
    query = { try orders.entries(where: Order.byCustomer, equals: $0).count }
    close = archives.close
  }

  init(tableAt path: String) {
    ref_orders_open(path)
    insert = { rows in
      ref_orders_run("BEGIN")
      for (key, order) in rows {
        let placed = order.placed.timeIntervalSinceReferenceDate
        ref_orders_insert(key, order.number, order.customer, order.status, order.cents, placed)
      }
      ref_orders_run("COMMIT")
    }
    load = { ref_orders_load($0) }
    query = { ref_orders_query($0) }
    close = ref_orders_close
  }
}

/// Returns the seconds of processor time that the process uses during `work`, including time in the kernel.
private func processorTime(of work: () throws -> Void) rethrows -> Double {
  let start = clock()
  try work()
  return Double(clock() - start) / 1e6
}

/// Returns each keeper's mean processor time for one step, where each call of `work` makes `steps` steps.
///
/// The keepers take turns, so that changes in the machine's load affect them all alike.
private func takingTurns<Keeper, Input>(
  _ keepers: [Keeper], rounds: Int, steps: Int, input: (Int) -> Input, work: (Keeper, Input) throws -> Void
) rethrows -> [Double] {
  var totals = keepers.map { _ in 0.0 }
  for round in 0..<rounds {
    let input = input(round)
    for (position, keeper) in keepers.enumerated() { totals[position] += try processorTime { try work(keeper, input) } }
  }
  return totals.map { $0 / Double(rounds * steps) }
}

private func rows(from start: Int, count: Int = 1000) -> [(key: String, order: Order)] {
  (start..<start + count).map { (Order.key($0), Order($0)) }
}

private func queryTimes(_ keepers: [OrderKeeper]) throws -> [Double] {
  try takingTurns(keepers, rounds: 20, steps: 500) { round in
    (0..<500).map { Order.customer(($0 + round * 500) * 613 % 2000, inRound: 0) }
  } work: { keeper, customers in
    for customer in customers { check(try keeper.query(customer) == 50) }
  }
}

private func diskSize(of folder: String) throws -> Double {
  try FileManager.default.subpathsOfDirectory(atPath: folder).reduce(0) { size, name in
    let attributes = try FileManager.default.attributesOfItem(atPath: folder + "/" + name)
    return size + (attributes[.type] as? FileAttributeType == .typeRegular ? Double(attributes[.size] as? Int ?? 0) : 0)
  }
}

extension Workload {
  func measureOrders() throws {
    let stores: [(name: String, scheme: String, options: String, targets: [Double])] = [
      ("`lmdb:`", "lmdb", "", [7.5, 1.5, 0.8, 1.5]), ("`sqlite:`", "sqlite", "", [6, 2.5, 2, 3]),
      ("`zlib+lmdb:` with `dictionary=true`", "zlib+lmdb", "?dictionary=true", [5]),
      ("`zlib+sqlite:` with `dictionary=true`", "zlib+sqlite", "?dictionary=true", [3.6]),
    ]
    let folders = (["table"] + stores.map(\.scheme)).map { "\(folder)/orders-\($0)" }
    try FileManager.default.createDirectory(atPath: folders[0], withIntermediateDirectories: true)
    let keepers =
      try [OrderKeeper(tableAt: folders[0] + "/store")]
      + zip(stores, folders.dropFirst()).map { try OrderKeeper(url: "\($0.scheme):\($1)/store\($0.options)") }

    let inserts = try takingTurns(keepers, rounds: 100, steps: 1000, input: { rows(from: $0 * 1000) }) {
      try $0.insert($1)
    }
    let loads = try takingTurns(keepers, rounds: 20, steps: 10_000) { round in
      (0..<10_000).map { Order.key(($0 + round * 10_000) * 7919 % 100_000) }
    } work: { keeper, keys in
      for key in keys { check(try keeper.load(key) == 1) }
    }
    let queries = try queryTimes(keepers)
    for keeper in keepers { try keeper.close() }
    let figures = [try folders.map(diskSize), inserts, loads, queries]

    Table.start("100,000 orders with three indexes", columns: "Store | Disk | Insert | Load by key | Query")
    let times = figures.dropFirst().map { Table.time($0[0]) }
    Table.row("SQLite's C API", Table.size(figures[0][0]), times[0], times[1], times[2])
    for (position, store) in stores.enumerated() {
      let cells = figures.enumerated().map { column, figures in
        let ratio = figures[position + 1] / figures[0]
        let verdict = Table.verdict("≤", store.targets.dropFirst(column).first) { ratio <= $0 }
        return "\(Table.number(ratio))×" + (verdict.isEmpty ? "" : " (\(verdict))")
      }
      Table.row(store.name, cells[0], cells[1], cells[2], cells[3])
    }
  }

  func measureGrowth() throws {
    Table.start("A larger store against a smaller one")
    for scheme in ["lmdb", "sqlite"] { try measureMillionOrders(scheme: scheme) }
    try measureLargeFolder()
  }

  private func measureMillionOrders(scheme: String) throws {
    let sizes = [100_000, 1_000_000]
    let keepers = try sizes.map { try OrderKeeper(url: "\(scheme):\(folder)/growth-\(scheme)-\($0)") }
    // Watch the heap from the first insert on, so that any memory which a store keeps for each order shows up.
    let memory = try zip(keepers, sizes).map { keeper, size in
      Double(
        try heap { for start in stride(from: 0, to: size, by: 1000) { try keeper.insert(rows(from: start)) } }.peak)
    }
    let queries = try queryTimes(keepers)
    let inserts = try takingTurns(Array(keepers.indices), rounds: 20, steps: 1000) { round in
      sizes.map { rows(from: $0 + round * 1000) }
    } work: {
      try keepers[$0].insert($1[$0])
    }
    for keeper in keepers { try keeper.close() }
    let title = "`\(scheme):` with a million orders"
    Table.cost("\(title): insert", inserts[1], over: "with 100,000", inserts[0], atMost: 1.5)
    Table.cost("\(title): query", queries[1], over: "with 100,000", queries[0], atMost: 1.5)
    Table.cost("\(title): peak heap", memory[1], over: "with 100,000", memory[0], atMost: 1.1, unit: Table.size)
  }

  private func measureLargeFolder() throws {
    let sizes = [1000, 100_000]
    let urls = sizes.map { "file:\(folder)/growth-file-\($0)" }
    let keepers = try urls.map(OrderKeeper.init(url:))
    for (keeper, size) in zip(keepers, sizes) {
      for start in stride(from: 0, to: size, by: 1000) { try keeper.insert(rows(from: start)) }
    }
    let saves = try takingTurns(keepers, rounds: 300, steps: 1, input: { rows(from: 200_000 + $0, count: 1) }) {
      try $0.insert($1)
    }
    Table.cost("`file:` with 100,000 orders: save", saves[1], over: "with 1,000", saves[0], atMost: 1.5)

    let stores = try urls.map { try Archives(url: $0 + "?durability=relaxed") }
    func saveAndPage(_ archives: Archives, round: Int) throws {
      try archives.save(round, forKey: "cursor")
      check(try archives.keys(prefix: "orders:", after: "orders:" + Order.key(round), limit: 100).count == 100)
    }
    // Warm up, since a handle's first listings read the whole directory.
    _ = try takingTurns(stores, rounds: 2, steps: 1, input: \.self, work: saveAndPage)
    let pages = try takingTurns(stores, rounds: 300, steps: 1, input: \.self, work: saveAndPage)
    Table.cost(
      "`file:` with 100,000 orders: a save and a page of keys", pages[1], over: "with 1,000", pages[0], atMost: 1.5)
  }
}
