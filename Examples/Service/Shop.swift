import ArchiveKit

/// A shop's users, accounts, products, orders and logins. Any number of programs can share them.
struct Shop {
  @Archivable struct User {
    var name: String
    var email: String
  }

  @Archivable struct Product {
    var seller: String
    var price: Int
    var stock: Int
  }

  @Archivable struct Order {
    var buyer: String
    var product: String
    var date: Date
  }

  enum Refusal: Error { case soldOut, overdrawn }

  static let byEmail = ArchiveIndex<User, String>("email", unique: true) { $0.email.lowercased() }
  static let byStock = ArchiveIndex<Product, Int>("stock") { $0.stock }
  static let byBuyer = ArchiveIndex<Order, String>("buyer") { $0.buyer }
  static let byDate = ArchiveIndex<Order, Date>("date") { $0.date }
  static let loginLifetime = Duration.seconds(3600)

  let archives: Archives
  let users: ArchiveCollection<User>
  let balances: ArchiveCollection<Int>
  let products: ArchiveCollection<Product>
  let orders: ArchiveCollection<Order>
  /// The ID of the logged-in user, under each login token.
  let logins: ArchiveCollection<String>

  init(_ archives: Archives) {
    self.archives = archives
    users = archives.collection("users", of: User.self).indexed(by: Self.byEmail)
    balances = archives.collection("balances", of: Int.self)
    products = archives.collection("products", of: Product.self).indexed(by: Self.byStock)
    orders = archives.collection("orders", of: Order.self).indexed(by: Self.byBuyer).indexed(by: Self.byDate)
    logins = archives.collection("logins", of: String.self)
  }

  /// Returns the ID of the user with this email address. If there is none, creates one with a balance of 1,000.
  func signUp(_ user: User) async throws -> String {
    try await archives.transaction { transaction in
      let known = try transaction.keys(users.query(Self.byEmail, equals: user.email.lowercased()))
      if let id = known.first { return id }
      let id = UUID().uuidString
      try transaction.save(user, forKey: id, in: users)
      try transaction.save(1000, forKey: id, in: balances)
      return id
    }
  }

  /// Logs a user in, and returns a token that expires an hour after it was last renewed.
  func logIn(_ user: String) async throws -> String {
    let token = UUID().uuidString
    try await logins.save(user, forKey: token, expiresIn: Self.loginLifetime)
    return token
  }

  /// Extends a login to an hour from now. Returns false if the token has expired or is unknown.
  func renew(_ token: String) async throws -> Bool {
    try await logins.touch(forKey: token, expiresIn: Self.loginLifetime)
  }

  /// Renews a login, and returns the ID of its user. Returns nil if the token has expired or is unknown.
  func user(ofLogin token: String) async throws -> String? {
    guard let user = try await logins.load(forKey: token), try await renew(token) else { return nil }
    return user
  }

  /// Buys one item in one transaction, and returns the order's key. Throws a `Refusal` if stock or money is lacking.
  @discardableResult
  func buy(_ name: String, as buyer: String) async throws -> String {
    try await archives.transaction { transaction in
      guard var product = try transaction.load(forKey: name, in: products), product.stock > 0 else {
        throw Refusal.soldOut
      }
      product.stock -= 1
      try transaction.save(product, forKey: name, in: products)
      let left = try transaction.update(forKey: buyer, in: balances) { ($0 ?? 0) - product.price }
      guard left >= 0 else { throw Refusal.overdrawn }
      try transaction.update(forKey: product.seller, in: balances) { ($0 ?? 0) + product.price }
      let key = UUID().uuidString
      try transaction.save(Order(buyer: buyer, product: name, date: Date()), forKey: key, in: orders)
      return key
    }
  }

  /// Returns the sum of all balances. An order only moves money between users, so it never changes the sum.
  func audit() async throws -> Int { try await balances.entries().reduce(0) { $0 + $1.value } }
}
