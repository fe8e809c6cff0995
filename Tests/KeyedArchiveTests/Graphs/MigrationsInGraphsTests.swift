import TestSupport
import Testing

@Archivable private final class Item: Hashable {
  var number = 0
  weak var order: AnyObject?

  init(_ number: Int, in order: AnyObject) {
    self.number = number
    self.order = order
  }
  static func == (left: Item, right: Item) -> Bool { left.number == right.number && left.order === right.order }
  func hash(into hasher: inout Hasher) { hasher.combine([number, order.map(ObjectIdentifier.init)?.hashValue]) }
}

@Archivable private final class Cart {
  var items: [Item] = []
  var favourites: Set<Item> = []
}

@Archivable private final class Row {
  unowned let table: AnyObject
  init(in table: AnyObject) { self.table = table }
}

private func fullCart(in order: AnyObject? = nil) -> Cart {
  let cart = Cart()
  cart.items = (0..<20).map { Item($0, in: order ?? cart) }
  return cart
}

private enum Before {
  @Archivable final class Order {
    var cart: Cart?
    var previous: Order?
  }

  @Archivable final class Stop {
    var number = 0
    var links = Links()
    weak var favourite: Stop?
  }

  @Archivable final class Links { var stops: [Stop] = [] }
  @Archivable struct Holder { var row: Row? }
  @Archivable final class Table { var holder = Holder() }
  @Archivable struct Post { var replies: [Post] = [] }
}

private enum After {
  @Archivable(version: 2) final class Order {
    var items: Set<Item> = []
    var count = -1
    var previous: Order?

    @ArchiveMigration(from: 1) static func unwrap(_ record: inout ArchiveRecord) throws {
      let items = try record.remove(Cart.self, forKey: "cart").items
      record.set(items, forKey: "items")
      record.set(items.count, forKey: "count")
    }
  }

  @Archivable(formerNames: ["Order"], version: 2) final class Basket {
    var cart: Cart?
    var count = -1

    @ArchiveMigration(from: 1) static func count(_ record: inout ArchiveRecord) throws {
      record.set(try record.value(Cart.self, forKey: "cart").items.count, forKey: "count")
    }
  }

  @Archivable(version: 2) final class Stop {
    var number = 0
    var links = Links()
    weak var favourite: Stop?

    @ArchiveMigration(from: 1) static func look(_ record: inout ArchiveRecord) throws {
      _ = try record.value(Links.self, forKey: "links")
    }
  }

  @Archivable final class Links { var stops: [Stop] = [] }

  @Archivable(version: 2) final class Table {
    var row: Row?

    @ArchiveMigration(from: 1) static func unwrap(_ record: inout ArchiveRecord) throws {
      try record.copy("row", from: record.record(forKey: "holder"), to: "row")
    }
  }

  @Archivable(version: 2) struct Post {
    var replies: [Post] = []
    var below = 0

    @ArchiveMigration(from: 1) static func count(_ record: inout ArchiveRecord) throws {
      record.set(try record.value([Post].self, forKey: "replies").reduce(0) { $0 + 1 + $1.below }, forKey: "below")
    }
  }
}

@Suite struct MigrationsInGraphsTests {
  private let allowed: [Any.Type] = [After.Order.self, Cart.self]

  @Test(arguments: [false, true])
  func aMigrationSeesItsChildrenLinkedAtAnyDepth(itemsLeadBack: Bool) throws {
    let last = (0..<80).reduce(nil as Before.Order?) { previous, _ in
      let order = Before.Order()
      order.cart = fullCart(in: itemsLeadBack ? order : nil)
      order.previous = previous
      return order
    }
    let orders = Array(sequence(first: try reread(last, as: After.Order.self, allowing: allowed), next: \.previous))
    #expect(orders.map(\.count) == Array(repeating: 20, count: 80))
    guard itemsLeadBack else { return }
    #expect(orders.allSatisfy { order in (0..<20).allSatisfy { order.items.contains(Item($0, in: order)) } })
  }

  @Test func aChildThatIsDroppedHalfFilledIsAnError() throws {
    let order = Before.Order()
    order.cart = fullCart(in: order)
    order.cart?.favourites = [Item(1, in: order)]
    let error = failure { try reread(order, as: After.Order.self, allowing: allowed) }
    #expect(error?.message == "a migration dropped a Cart whose favourites could not be filled yet")
  }

  @Test func aKeptChildsSetIsFilledLast() throws {
    let order = Before.Order()
    order.cart = fullCart(in: order)
    order.cart?.favourites = [Item(1, in: order)]
    let copy = try reread(order, as: After.Basket.self, allowing: [After.Basket.self])
    #expect(copy.count == 20 && copy.cart?.favourites.contains(Item(1, in: copy)) == true)
  }

  @Test(arguments: 0..<UInt64(12))
  func randomGraphsSurviveAMigrationThatDecodesTheirLinks(seed: UInt64) throws {
    var random = SeededGenerator(seed: seed)
    let stops = (0...random.below(400)).map { _ in Before.Stop() }
    for (number, stop) in stops.enumerated() {
      stop.number = number
      stop.favourite = stops[random.below(stops.count)]
      stop.links.stops = (0..<random.below(4)).map { _ in stops[random.below(stops.count)] }
    }
    let data = try Archiver().encode(stops)
    let copies = try Unarchiver(limits: ArchiveLimits(maxObjectDepth: 40)).decode([After.Stop].self, from: data)
    for (stop, copy) in zip(stops, copies) {
      #expect(copy.number == stop.number && copy.favourite === stop.favourite.map { copies[$0.number] })
      #expect(copy.links.stops.elementsEqual(stop.links.stops) { $0 === copies[$1.number] })
    }
  }

  @Test func aFieldMovesOutOfAChildWithoutBeingDecoded() throws {
    let table = Before.Table()
    table.holder.row = Row(in: table)
    let copy = try reread(table, as: After.Table.self, allowing: [After.Table.self])
    #expect(copy.row?.table === copy)
  }

  @Test func aTreeThatMigrationsReadIsDecodedOnce() throws {
    let thread = (0..<30).reduce(Before.Post()) { post, _ in Before.Post(replies: [post]) }
    #expect(try reread(thread, as: After.Post.self).below == 30)
  }
}
