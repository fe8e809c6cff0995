// A large record set in LMDB: a bulk import in one transaction, then look-ups and paging.
import LMDBBackend

@Archivable struct Order {
  var customer: String
  var total: Decimal
  var isShipped = false
}

let archives = try Archives(url: CommandLine.arguments.dropFirst().first ?? "lmdb:orders-example", backends: [.lmdb])
let orders = archives.collection("orders", of: Order.self)

try archives.batch { batch in
  for number in 10_000..<30_000 {
    try batch.save(
      Order(customer: "Customer \(number % 700)", total: Decimal(number) / 100), forKey: "\(number)", in: orders)
  }
}

let shipped = try orders.update(forKey: "12345") { stored in
  guard var order = stored else { throw ArchiveError(.missingValue, "there is no such order") }
  order.isShipped = true
  return order
}
print("Shipped order 12345: \(shipped.total) for \(shipped.customer)")
print("The page after it: \(try orders.keys(after: "12345", limit: 3))")

var revenue: Decimal = 0
try orders.forEach { _, order in revenue += order.total }
print("Revenue of \(try orders.keys().count) orders: \(revenue)")
