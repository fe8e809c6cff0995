import TestSupport
import Testing

/// The models of an app's first build.
private enum First {
  @Archivable struct Price { var amount: Int }
  @Archivable struct Item { var price: Price }
  struct Note: Codable { @Archived var price: Price }
  @Archivable struct Twins { var price: Price, fee = Fees.Price() }

  @Archivable final class Sale: Offer {
    var price = 0
    override var amount: Int { price }
  }

  @Archivable final class Noted: Offer {
    var note = Note(price: Price(amount: 0))
    override var amount: Int { note.price.amount }
  }
}

/// Those of its second. Only the amount 50 changes, and no sample has it.
private enum Second {
  @Archivable(version: 2) struct Price {
    var amount: Int

    @ArchiveMigration(from: 1) static func toCents(_ record: inout ArchiveRecord) throws {
      try migrate("amount", in: &record)
    }
  }

  @Archivable struct Item { var price: Price }
  struct Note: Codable { @Archived var price: Price }
  @Archivable struct Twins { var price: Price, fee = Fees.Price() }
  @MainActor @Archivable final class Page { var price = Price(amount: 0) }

  @Archivable(version: 2) final class Sale: Offer {
    var price = 0
    override var amount: Int { price }

    @ArchiveMigration(from: 1) static func toCents(_ record: inout ArchiveRecord) throws {
      try migrate("price", in: &record)
    }
  }

  @Archivable final class Noted: Offer {
    var note = Note(price: Price(amount: 0))
    override var amount: Int { note.price.amount }
  }

  private static func migrate(_ key: String, in record: inout ArchiveRecord) throws {
    let amount = try record.remove(Int.self, forKey: key)
    record.set(amount == 50 ? 5000 : amount, forKey: key)
  }
}

/// Another type with the same name, which is the same in both builds.
private enum Fees {
  @Archivable(version: 2) struct Price { var percent = 3 }
}

@Archivable private class Offer { var amount: Int { 0 } }

@Archivable private final class Wrapper: Offer {
  var content: Content?
  override var amount: Int { content?.amount ?? 0 }
}

@Archivable private class Content { var amount: Int { 0 } }

@Archivable(name: "Coupon") private final class FirstCoupon: Content { override var amount: Int { 50 } }

@Archivable(name: "Coupon", version: 2) private final class SecondCoupon: Content { override var amount: Int { 5000 } }

@Archivable(name: "Ticket") private struct TaxedTicket {
  var seat: Int, price = Second.Price(amount: 1), fee = Fees.Price()
}

@Archivable(name: "Ticket") private struct PricedTicket { var seat: Int, price = Second.Price(amount: 1) }

@Archivable(name: "Ticket") private struct FreeTicket { var seat: Int }

/// One build of an app, with an index on an amount.
private struct Build<Value> {
  let index: ArchiveIndex<Value, Int>
  let archives: Archives

  init(
    on store: any ArchiveStore, allowing types: [Any.Type] = [], unique: Bool = false,
    amount: @escaping @Sendable (Value) -> Int
  ) {
    index = ArchiveIndex("amount", unique: unique) { amount($0) }
    var archives = Archives(store: store)
    archives.unarchiver.allowedTypes = types
    self.archives = archives
  }

  var values: ArchiveCollection<Value> { archives.collection("c", of: Value.self).indexed(by: index) }

  func keys(withAmount amount: Int) throws -> [String] { try values.entries(where: index, equals: amount).map(\.key) }

  func fill(with make: (Int) -> Value) throws {
    for amount in 0..<100 { try values.save(make(amount), forKey: "\(100 + amount)") }
  }
}

@Suite struct IndexMigrationTests {
  private let store = MemoryStore()

  /// Goes to the second build, back, and forward again. The index is built only once more.
  private func checkBothWays<Old, New>(
    first: @autoclosure () -> Build<Old>, second: @autoclosure () -> Build<New>, make: (Int) -> Old
  ) throws {
    try first().fill(with: make)
    #expect(try second().keys(withAmount: 5000) == ["150"])
    try first().values.save(make(50), forKey: "150 again")
    #expect(try first().keys(withAmount: 50) == ["150", "150 again"])
    #expect(try second().keys(withAmount: 5000) == ["150", "150 again"])
    #expect(try store.indexBuildCount() == 2)
  }

  @Test func aMigrationOfAPart() throws {
    try checkBothWays(
      first: Build<First.Item>(on: store) { $0.price.amount },
      second: Build<Second.Item>(on: store) { $0.price.amount }
    ) { First.Item(price: First.Price(amount: $0)) }
  }

  @Test func aMigrationInsideACodableModel() throws {
    try checkBothWays(
      first: Build<First.Note>(on: store) { $0.price.amount },
      second: Build<Second.Note>(on: store) { $0.price.amount }
    ) { First.Note(price: First.Price(amount: $0)) }
  }

  @Test func aMigrationOfOneOfTwoTypesWithOneName() throws {
    try checkBothWays(
      first: Build<First.Twins>(on: store) { $0.price.amount },
      second: Build<Second.Twins>(on: store) { $0.price.amount }
    ) { First.Twins(price: First.Price(amount: $0)) }
  }

  @Test func aMigrationOfAnAllowedSubclassThatFewRecordsHave() throws {
    try checkBothWays(
      first: Build<Offer>(on: store, allowing: [First.Sale.self]) { $0.amount },
      second: Build<Offer>(on: store, allowing: [Second.Sale.self]) { $0.amount }
    ) { amount in
      guard amount == 50 else { return Offer() }
      let sale = First.Sale()
      sale.price = amount
      return sale
    }
    // A program that does not allow the subclass has no quarrel with the index.
    try Build<Offer>(on: store) { $0.amount }.values.save(Offer(), forKey: "plain")
    #expect(try store.indexBuildCount() == 2 && !store.recordNames().contains { $0.hasPrefix("#2:m:") })
  }

  @Test func aMigrationInsideACodablePartOfAnAllowedSubclass() throws {
    try checkBothWays(
      first: Build<Offer>(on: store, allowing: [First.Noted.self]) { $0.amount },
      second: Build<Offer>(on: store, allowing: [Second.Noted.self]) { $0.amount }
    ) { amount in
      let offer = First.Noted()
      offer.note.price.amount = amount
      return offer
    }
  }

  @Test func aMigrationOfAnAllowedTypeInsideAnother() throws {
    try checkBothWays(
      first: Build<Offer>(on: store, allowing: [FirstCoupon.self, Wrapper.self]) { $0.amount },
      second: Build<Offer>(on: store, allowing: [SecondCoupon.self, Wrapper.self]) { $0.amount }
    ) { amount in
      let offer = Wrapper()
      if amount == 50 { offer.content = FirstCoupon() }
      return offer
    }
  }

  @Test func aCopyOfAHandleThatAllowsMoreIsTriedByItself() throws {
    try Build<Content>(on: store, allowing: [FirstCoupon.self]) { $0.amount }
      .fill { $0 == 50 ? FirstCoupon() : Content() }
    let plain = Build<Content>(on: store) { $0.amount }
    try plain.values.save(Content(), forKey: "new")
    var allowing = plain.archives
    allowing.unarchiver.allowedTypes = [SecondCoupon.self]
    let found = try allowing.collection("c", of: Content.self).entries(where: plain.index, equals: 5000)
    #expect(found.map(\.key) == ["150"])
  }

  @Test func theFirstSaveRecordsItsTypesAndARollbackOnAnEmptyCollectionShows() throws {
    func second() -> Build<Second.Note> { Build(on: store) { $0.price.amount } }
    try second().fill { Second.Note(price: Second.Price(amount: $0)) }
    #expect(try second().keys(withAmount: 50) == ["150"] && store.indexBuildCount() == 1)
    try second().values.removeAll()

    let first = Build<First.Note>(on: store) { $0.price.amount }
    try first.archives.batch { batch in
      for amount in 0..<100 {
        try batch.save(First.Note(price: First.Price(amount: amount)), forKey: "\(100 + amount)", in: first.values)
      }
    }
    #expect(try Build<First.Note>(on: store) { $0.price.amount }.keys(withAmount: 50) == ["150"])
    #expect(try second().keys(withAmount: 5000) == ["150"] && store.indexBuildCount() == 1)
  }

  @Test func anAllowedTypeOfAnotherModelCausesNoBuild() throws {
    let make = { First.Item(price: First.Price(amount: $0)) }
    try Build<First.Item>(on: store, allowing: [First.Sale.self]) { $0.price.amount }.fill(with: make)
    let second = Build<First.Item>(on: store, allowing: [Second.Sale.self]) { $0.price.amount }
    #expect(try second.keys(withAmount: 50) == ["150"] && store.indexBuildCount() == 1)
  }

  @Test func theVersionsOfAMainActorModelAreKnownOnAnyThread() throws {
    let versions = try inThreads(1) { _ in ModelVersions(of: Second.Page.self).declared }
    #expect(versions == [["": 1, "Price": 2]])
  }

  @Test func buildIndexTakesAnIndexBackFromAMigrationInsideACodableModel() throws {
    func first() -> Build<First.Note> { Build(on: store) { $0.price.amount } }
    try first().fill { First.Note(price: First.Price(amount: $0)) }
    #expect(try Build<Second.Note>(on: store) { $0.price.amount }.keys(withAmount: 5000) == ["150"])
    try first().values.buildIndex(first().index)
    try first().values.save(First.Note(price: First.Price(amount: 1)), forKey: "new")
    #expect(try store.indexBuildCount() == 3 && !store.recordNames().contains { $0.hasPrefix("#3:m:") })
  }

  @Test func aCopyEntersNoValuesFromBeforeAMigration() throws {
    let first = Build<First.Note>(on: store) { $0.price.amount }
    try first.fill { First.Note(price: First.Price(amount: $0)) }
    let second = Build<Second.Note>(on: MemoryStore()) { $0.price.amount }
    try second.values.save(Second.Note(price: Second.Price(amount: -1)), forKey: "own")
    #expect(try second.keys(withAmount: -1) == ["own"])
    #expect(try first.archives.copy(to: second.archives).copiedCount == 100)
    #expect(try second.keys(withAmount: 5000) == ["150"])
  }

  @Test(arguments: [false, true])
  func aMigrationThatComesWithTheUpgradeFromFormat1(isCopied: Bool) throws {
    var earlier = Format1Store(collection: "c", indexes: [.init("amount", unique: true)])
    for amount in 0..<100 {
      let item = First.Item(price: First.Price(amount: amount))
      try earlier.add(Archiver().encode(item), forKey: "c:\(100 + amount)", indexed: [[amount.indexKey]])
    }
    try earlier.write(to: store)
    let second = Build<Second.Item>(on: isCopied ? MemoryStore() : store, unique: true) { $0.price.amount }
    try second.values.save(Second.Item(price: Second.Price(amount: -1)), forKey: "new")
    if isCopied { #expect(try Archives(store: store).copy(to: second.archives).copiedCount == 100) }
    #expect(try second.keys(withAmount: 5000) == ["150"])
    let twin = Second.Item(price: Second.Price(amount: 5000))
    #expect(failure { try second.values.save(twin, forKey: "twin") }?.kind == .conflict)
  }

  @Test func removingAMigratedPartIsNoRollback() throws {
    try Build<PricedTicket>(on: store) { $0.seat }.values.save(PricedTicket(seat: 1), forKey: "a")
    let later = Build<FreeTicket>(on: store) { $0.seat }
    try later.values.save(FreeTicket(seat: 2), forKey: "b")
    #expect(try later.values.entries(by: later.index).map(\.key) == ["a", "b"])
    #expect(try store.indexBuildCount() == 2 && later.archives.statistics { _ in }.indexes.map(\.entries) == [2])
  }

  @Test func removingOneOfTwoPartsWithOneNameIsNoRollback() throws {
    try Build<TaxedTicket>(on: store) { $0.seat }.values.save(TaxedTicket(seat: 1), forKey: "a")
    try Build<PricedTicket>(on: store) { $0.seat }.values.save(PricedTicket(seat: 2), forKey: "b")
    #expect(try store.indexBuildCount() == 2)
  }
}
