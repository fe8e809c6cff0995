import TestSupport
import Testing

@Archivable private final class Node: Hashable {
  var name = ""
  var children: Set<Node> = []
  weak var parent: Node?

  init(_ name: String, _ children: Set<Node> = []) {
    self.name = name
    self.children = children
    for child in children { child.parent = self }
  }

  static func == (left: Node, right: Node) -> Bool { left.name == right.name && left.children == right.children }

  func hash(into hasher: inout Hasher) {
    hasher.combine(name)
    hasher.combine(children)
  }

  var all: [Node] { [self] + children.flatMap(\.all) }
}

private enum Old {
  @Archivable final class Order { var cart = Cart() }
  @Archivable final class Cart { var items: [Item] = [] }
  @Archivable final class Item {
    var name = "lamp"
    weak var order: Order?
  }
}

@Archivable private final class Cart { var items: Set<Item> = [] }
@Archivable private final class Item: NSObject { var name = "" }
@Archivable(version: 2) private final class Order {
  var items: Set<Item> = []

  @ArchiveMigration(from: 1) static func dropCart(_ record: inout ArchiveRecord) throws {
    record.set(try record.remove(Cart.self, forKey: "cart").items, forKey: "items")
  }
}

@Archivable private final class Address: NSObject {
  var town = "Leeds"
  @ArchiveIgnored weak var resident: Owner?
}

#if canImport(ObjectiveC)
  @objc(ReadLinksOwner)
#endif
private final class Owner: NSObject, NSSecureCoding {
  static var supportsSecureCoding: Bool { true }
  var address: Address? = Address()
  var pet: Pet?

  override init() {}

  init?(coder: NSCoder) {
    address = coder.decodeObject(of: [Address.self], forKey: "address") as? Address
    pet = coder.decodeObject(of: Pet.self, forKey: "pet")
    super.init()
    if address?.town == "told" { address?.resident = self }
  }

  func encode(with coder: NSCoder) {
    coder.encode(address, forKey: "address")
    coder.encode(pet, forKey: "pet")
  }
}

#if canImport(ObjectiveC)
  @objc(ReadLinksPet)
#endif
private final class Pet: NSObject, NSSecureCoding {
  static var supportsSecureCoding: Bool { true }
  var owner: Owner?

  override init() {}

  init?(coder: NSCoder) {
    super.init()
    coder.allowCycles(through: self)
    owner = coder.decodeObject(of: Owner.self, forKey: "owner")
  }

  func encode(with coder: NSCoder) { coder.encode(owner, forKey: "owner") }
}

/// The order of work follows the links that the model reads, whichever object is the root.
@Suite struct ReadLinksTests {
  @Test func aTreeOfSetsLoadsFromEachOfItsNodes() throws {
    let root = Node("root", [Node("a", [Node("b", [Node("c")]), Node("d")]), Node("e", [Node("f", [Node("g")])])])
    for first in root.all {
      let copy = try roundTrip([first, root])
      #expect(copy[1] == root && root == copy[1] && copy[0] == first)
    }
  }

  @Test func aBackLinkThatTheModelHasDroppedMakesNoCycle() throws {
    let order = Old.Order()
    let item = Old.Item()
    order.cart.items = [item]
    item.order = order
    #expect(try reread(order, as: Order.self).items.map(\.name) == ["lamp"])
  }

  @Test func anObjectIsBegunAgainUnlessItHasToldOthersOfItself() throws {
    let owner = Owner()
    let pet = Pet()
    owner.pet = pet
    pet.owner = owner
    let copy = try roundTrip(owner)
    #expect(copy.pet?.owner === copy && copy.address?.town == "Leeds")
    // Objective-C does not tell whether there are weak references to an object.
    guard Machine.isLinux else { return }
    owner.address?.town = "told"
    #expect(failure { try roundTrip(owner) }?.kind == .cycle)
  }
}
