import TestSupport
import Testing

private protocol Shape {}

private enum Before {
  struct Circle: Codable, Shape { var radius = 9.0 }
  class Animal: Codable { var name = "Rex" }
  final class Dog: Animal {}
  final class Cat: Animal {
    override func encode(to encoder: any Encoder) throws {
      var container = encoder.container(keyedBy: Keys.self)
      try container.encode(9, forKey: .lives)
      try super.encode(to: container.superEncoder())
    }

    private enum Keys: CodingKey { case lives }
  }
  enum Payment: Codable { case cash(amount: Int) }
  struct Sounds: Codable { var alert: String? }
  final class Tag: Codable { var text: String? }
  struct Price: Codable { var amount = 5 }
  struct Note: Codable { var text: String? = "milk" }
  struct User: Codable {
    enum CodingKeys: String, CodingKey {
      case id
      case name = "full_name"
    }
    var id = 7
    var name = "Ann"
  }
  enum Step: Codable { case done(on: Int) }
  struct Tree: Codable { var kids: [Tree] = [] }
  final class List: Codable { var next: List? }
}

private enum After {
  @Archivable struct Circle: Codable, Shape { var radius = 0.0 }
  @Archivable class Animal { var name = "" }
  @Archivable final class Dog: Animal {}
  @Archivable final class Cat: Animal { var lives = 0 }
  @Archivable(version: 2) enum Payment: Codable, Equatable {
    case coins(amount: Int)

    @ArchiveMigration(from: 1) static func toCents(_ record: inout ArchiveRecord) throws {
      try Price.toCents(&record)
      if try record.value(String.self, forKey: "AK.case") == "cash" { record.set("coins", forKey: "AK.case") }
    }
  }
  @Archivable(version: 2) struct Money: Codable {
    var cents = 0

    init(from decoder: any Decoder) throws { cents = try Int(from: decoder) }

    @ArchiveMigration(from: 1) static func toCents(_ record: inout ArchiveRecord) throws {
      record.set(try record.remove(Int.self, forKey: "AK.value") * 100, forKey: "cents")
    }
  }
  @Archivable(version: 2) struct Careless {
    var cents = 0

    @ArchiveMigration(from: 1) static func rename(_ record: inout ArchiveRecord) { record.rename("a", to: "cents") }
  }
  @Archivable struct Sounds: Codable {
    var alert: String? = "ding"
    var volume = 3
  }
  @Archivable final class Tag: Codable { @ArchiveKey(formerNames: ["text"]) var body: String? }
  @Archivable(version: 2) struct Price: Codable {
    var amount = 0

    @ArchiveMigration(from: 1) static func toCents(_ record: inout ArchiveRecord) throws {
      record.set(try record.value(Int.self, forKey: "amount") * 100, forKey: "amount")
    }
  }
  @Archivable struct Note: Codable { @ArchiveKey(formerNames: ["text"]) var body: String? }
  @Archivable struct User: Codable {
    enum CodingKeys: String, CodingKey {
      case id
      case name = "full_name"
    }
    var id = 0
    var name = ""
  }
  @Archivable struct GrownUser: Codable {
    enum CodingKeys: String, CodingKey {
      case id, age
      case name = "full_name"
    }
    var id = 0
    var name = ""
    var age = 0
  }
  @Archivable enum Step: Codable, Equatable { @ArchiveKey(formerNames: ["done"]) case finished(on: Int) }
  @Archivable struct Tree: Codable {
    var kids: [Tree] = []
    var tag = ""
  }
  @Archivable final class List: Codable {
    var next: List?
    var tag = ""
  }
  @Archivable enum Status: Codable {
    case active, unknown

    init(from decoder: any Decoder) throws { self = try String(from: decoder) == "ACTIVE" ? .active : .unknown }
  }
}

#if canImport(ObjectiveC)
  @objc(AddingTheMacroLegacy)
#endif
@Archivable(name: "App.Legacy", formerNames: ["Old"]) private class Legacy: NSObject, NSSecureCoding {
  class var supportsSecureCoding: Bool { true }
  var text = ""

  override init() {}
  required init?(coder: NSCoder) { text = coder.decodeObject(of: NSString.self, forKey: "TXT") as String? ?? "" }
  func encode(with coder: NSCoder) { coder.encode(text, forKey: "TXT") }
}

@Archivable private final class LegacyChild: Legacy {}

#if canImport(ObjectiveC)
  @objc(AddingTheMacroInsecure)
#endif
@Archivable private final class Insecure: NSObject, NSCoding {
  var text = ""

  init?(coder: NSCoder) { text = coder.decodeObject(forKey: "TXT") as? String ?? "" }
  func encode(with coder: NSCoder) { coder.encode(text, forKey: "TXT") }
}

@Suite struct AddingTheMacroTests {
  @Test func codableValuesBehindAProtocolOrASuperclass() throws {
    let shapes = try reread([Before.Circle()] as [any Shape], as: [any Shape].self, allowing: [After.Circle.self])
    #expect((shapes.first as? After.Circle)?.radius == 9)
    let dog = Before.Dog()
    let animals = try reread([dog, dog] as [Before.Animal], as: [After.Animal].self, allowing: [After.Dog.self])
    #expect(animals.map(\.name) == ["Rex", "Rex"] && animals[0] === animals[1] && animals[0] is After.Dog)
    #expect(failure { try reread(Before.Cat(), as: After.Cat.self) }?.message.hasSuffix("the key super") == true)
  }

  @Test func migrationsReachCodableEnumsAndSingleValues() throws {
    #expect(try reread(Before.Payment.cash(amount: 5), as: After.Payment.self) == .coins(amount: 500))
    #expect(try reread(5, as: After.Money.self).cents == 500)
    #expect(failure { try reread(5, as: After.Careless.self) }?.remedy?.contains("AK.value") == true)
  }

  @Test func whatCodableLeftOutStaysNil() throws {
    let sounds = try reread(Before.Sounds(), as: After.Sounds.self)
    #expect(sounds.alert == nil && sounds.volume == 3)
    #expect(try Unarchiver().decode(After.Sounds.self, from: Data("{}")).alert == "ding")
  }

  @Test func aCodableObjectStaysShared() throws {
    let empty = Before.Tag()
    let full = Before.Tag()
    full.text = "x"
    let tags = try reread([empty, full, empty], as: [After.Tag].self)
    #expect(tags.map(\.body) == [nil, "x", nil] && tags[0] === tags[2])
  }

  @Test func aKeptInitialiserIsInheritedAndNeedsSecureCoding() throws {
    func archive(_ name: String) throws -> Data {
      try ArchiveGraph.data(className: name) { ["TXT": $0.add(.value(.string("hi")))] }
    }
    let child = try Unarchiver().decode(LegacyChild.self, from: archive("LegacyChild"))
    #expect(try child.text == "hi" && roundTrip(child).text == "hi")
    #expect(failure { try Unarchiver().decode(Insecure.self, from: archive("Insecure")) }?.kind == .disallowedClass)
    #expect(try Unarchiver(trusting: [Insecure.self]).decode(Insecure.self, from: archive("Insecure")).text == "hi")
  }

  @Test func migrationsAndFormerNamesApplyToCodableArchives() throws {
    #expect(try reread([Before.Price(), Before.Price()], as: [After.Price].self).map(\.amount) == [500, 500])
    #expect(try reread(Before.Note(), as: After.Note.self).body == "milk")
    #expect(try reread(Before.Step.done(on: 3), as: After.Step.self) == .finished(on: 3))
  }

  @Test func renamedCodingKeysAreReadOrReported() throws {
    #expect(try reread(Before.User(), as: After.User.self).name == "Ann")
    #expect(failure { try reread(Before.User(), as: After.GrownUser.self) }?.message.hasSuffix("full_name") == true)
  }

  @Test func deepValuesWithANewProperty() throws {
    let tree = try reread(
      (0..<25).reduce(Before.Tree()) { inner, _ in Before.Tree(kids: [inner]) }, as: After.Tree.self)
    #expect(Array(sequence(first: tree, next: \.kids.first)).count == 26)
    let nodes = (0..<30).map { _ in Before.List() }
    for (node, next) in zip(nodes, nodes.dropFirst()) { node.next = next }
    #expect(try Array(sequence(first: reread(nodes[0], as: After.List.self), next: \.next)).count == 30)
  }

  @Test func aCustomDecoderDoesNotSeeTheMacrosForm() throws {
    #expect(try roundTrip(After.Status.active) == .active && reread("ACTIVE", as: After.Status.self) == .active)
  }

  @Test(arguments: ["App.Legacy", "Legacy", "Old"])
  func aKeptInitialiserReadsOnlyItsOwnArchives(name: String) throws {
    let old = try ArchiveGraph.data(className: name) { ["TXT": $0.add(.value(.string("hi")))] }
    let legacy = try Unarchiver().decode(Legacy.self, from: old)
    let saved = try ArchiveGraph.editing(Archiver().encode(legacy), className: "App.Legacy") { $0.className = name }
    #expect(try legacy.text == "hi" && Unarchiver().decode(Legacy.self, from: saved).text == "hi")
  }
}
