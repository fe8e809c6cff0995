// Runs a small shop. Start any number of copies, on lmdb:, sqlite: or, across hosts, postgres:.
//
//   ServiceExample         shows what the shop can do
//   ServiceExample trade   keeps buying until it gets SIGTERM, and prints the key of each order
//   ServiceExample ledger  prints the keys of the stored orders, and checks each balance against the orders
import ArchiveKit

@main enum Service {
  struct Inconsistency: Error {}

  static let names = ["Ann", "Bo", "Cy"]

  static func main() async throws {
    let shop = Shop(try Archives.fromEnvironment(default: "lmdb:service-example"))
    var ids: [String] = []
    for name in names { ids.append(try await shop.signUp(Shop.User(name: name, email: "\(name)@example.com"))) }
    switch CommandLine.arguments.dropFirst().first {
    case "trade": try await trade(in: shop, among: ids)
    case "ledger": try printLedger(of: shop)
    default: try await demonstrate(shop, with: ids)
    }
  }

  static func demonstrate(_ shop: Shop, with ids: [String]) async throws {
    for seller in ids.indices { try await restock(shop, by: 20, of: seller, among: ids) }
    var totals: Set<Int> = []
    try await withThrowingTaskGroup(of: Int.self) { group in
      for number in 0..<60 {
        group.addTask {
          try await shop.buy("Book \(number % 3)", as: ids[(number + 1) % 3])
          return try await shop.audit()
        }
      }
      for try await total in group { totals.insert(total) }
    }
    print("Every audit found \(totals.map(String.init).joined(separator: " or "))")

    let token = try await shop.logIn(ids[0])
    print("Ann is \(try await shop.user(ofLogin: token) == ids[0] ? "logged in" : "logged out")")
    let bo = try await shop.users.query(Shop.byEmail, equals: "bo@example.com").entries().first
    print("bo@example.com is \(bo?.value.name ?? "nobody")")
    let newest = try await shop.orders.query(Shop.byDate).reversed().limit(3).entries()
    print("The newest of \(try await shop.orders.count()) orders: \(newest.map(\.value.product))")
  }

  /// Places orders until SIGTERM. Any error from the store ends the program, as does a lost login or a wrong total.
  static func trade(in shop: Shop, among ids: [String]) async throws {
    let trading = Task {
      let token = try await shop.logIn(ids[0])
      for number in 0... {
        try await restock(shop, by: 1, of: number % 3, among: ids)
        let order = try await shop.buy("Book \(number % 3)", as: ids[(number + 1) % 3])
        try FileHandle.standardOutput.write(contentsOf: Data((order + "\n").utf8))
        guard try await shop.renew(token), try await shop.audit() == 3000 else { throw Inconsistency() }
      }
    }
    signal(SIGTERM, SIG_IGN)
    let termination = DispatchSource.makeSignalSource(signal: SIGTERM)
    termination.setEventHandler { trading.cancel() }
    termination.resume()
    do {
      try await trading.value
    } catch is CancellationError {
      // A call that throws `CancellationError` has written nothing, so every stored order has been printed.
      termination.cancel()
    }
  }

  static func printLedger(of shop: Shop) throws {
    try shop.archives.snapshot { snapshot in
      var balances = Dictionary(
        uniqueKeysWithValues: try snapshot.entries(in: shop.balances).map { ($0.key, $0.value) })
      // Undoing every order has to give each user the 1,000 that they began with.
      for order in try snapshot.entries(shop.orders.query(Shop.byDate)) {
        guard let product = try snapshot.load(forKey: order.value.product, in: shop.products) else {
          throw Inconsistency()
        }
        balances[order.value.buyer, default: 0] += product.price
        balances[product.seller, default: 0] -= product.price
        print(order.key)
      }
      guard balances.values.allSatisfy({ $0 == 1000 }) else { throw Inconsistency() }
    }
  }

  static func restock(_ shop: Shop, by count: Int, of seller: Int, among ids: [String]) async throws {
    try await shop.products.update(forKey: "Book \(seller)") { product in
      Shop.Product(seller: ids[seller], price: 5, stock: (product?.stock ?? 0) + count)
    }
  }
}
