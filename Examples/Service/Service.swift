// A shop's users, accounts and orders. Start any number of copies, on lmdb:, sqlite: or, across hosts, postgres:.
import ArchiveKit

@Archivable struct User {
  var name: String
  var email: String
}

@Archivable struct Order {
  var user: String
  var item: String
  var date: Date
}

struct Shop {
  struct Overdrawn: Error {}

  static let byEmail = ArchiveIndex<User, String>("email", unique: true) { $0.email.lowercased() }
  static let byDate = ArchiveIndex<Order, Date>("date") { $0.date }

  let archives: Archives
  var users: ArchiveCollection<User> { archives.collection("users", of: User.self).indexed(by: Self.byEmail) }
  var balances: ArchiveCollection<Int> { archives.collection("balances", of: Int.self) }
  var orders: ArchiveCollection<Order> { archives.collection("orders", of: Order.self).indexed(by: Self.byDate) }

  /// Returns the user who has this address, who is new unless there was one.
  func signUp(_ user: User) async throws -> String {
    try await archives.transaction { transaction in
      if let known = try transaction.entries(in: users, where: Self.byEmail, equals: user.email.lowercased()).first {
        return known.key
      }
      let id = UUID().uuidString
      try transaction.save(user, forKey: id, in: users)
      try transaction.save(1000, forKey: id, in: balances)
      return id
    }
  }

  func buy(_ item: String, for price: Int, from seller: String, as buyer: String) async throws {
    try await archives.transaction { transaction in
      guard try transaction.update(forKey: buyer, in: balances, { ($0 ?? 0) - price }) >= 0 else { throw Overdrawn() }
      try transaction.update(forKey: seller, in: balances) { ($0 ?? 0) + price }
      try transaction.save(Order(user: buyer, item: item, date: Date()), forKey: UUID().uuidString, in: orders)
    }
  }

  func audit() async throws -> Int { try await balances.entries().reduce(0) { $0 + $1.value } }
}

@main enum Service {
  static func main() async throws {
    let shop = Shop(archives: try Archives.fromEnvironment(default: "lmdb:service-example"))
    var ids: [String] = []
    for name in ["Ann", "Bo", "Cy"] {
      ids.append(try await shop.signUp(User(name: name, email: "\(name)@example.com")))
    }

    var totals: Set<Int> = []
    try await withThrowingTaskGroup(of: Int.self) { [ids] group in
      for number in 0..<60 {
        group.addTask {
          try await shop.buy("Book \(number)", for: 5, from: ids[number % 3], as: ids[(number + 1) % 3])
          return try await shop.audit()
        }
      }
      for try await total in group { totals.insert(total) }
    }
    print("Every audit found \(totals.map(String.init).joined(separator: " or "))")

    let bo = try await shop.users.entries(where: Shop.byEmail, equals: "bo@example.com").first
    print("bo@example.com is \(bo?.value.name ?? "nobody")")
    let newest = try await shop.orders.entries(by: Shop.byDate, limit: 3, descending: true)
    print("The newest of \(try await shop.orders.count()) orders: \(newest.map(\.value.item))")
  }
}
