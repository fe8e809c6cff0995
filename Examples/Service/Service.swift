// Runs a small shop. Start any number of copies, on lmdb:, sqlite: or, across hosts, postgres:.
import ArchiveKit

@main enum Service {
  static func main() async throws {
    let shop = Shop(try Archives.fromEnvironment(default: "lmdb:service-example"))
    var ids: [String] = []
    for name in ["Ann", "Bo", "Cy"] {
      let id = try await shop.signUp(Shop.User(name: name, email: "\(name)@example.com"))
      try await shop.products.update(forKey: "Book \(ids.count)") { product in
        Shop.Product(seller: id, price: 5, stock: (product?.stock ?? 0) + 20)
      }
      ids.append(id)
    }

    var totals: Set<Int> = []
    try await withThrowingTaskGroup(of: Int.self) { [ids] group in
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
}
