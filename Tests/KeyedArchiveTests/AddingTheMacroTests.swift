import TestSupport
import Testing

private enum Before {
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

@Archivable(name: "App.Legacy", formerNames: ["Old"]) private final class Legacy: NSObject, NSSecureCoding {
  static var supportsSecureCoding: Bool { true }
  var text = ""

  override init() {}
  init?(coder: NSCoder) { text = coder.decodeObject(of: NSString.self, forKey: "TXT") as String? ?? "" }
  func encode(with coder: NSCoder) { coder.encode(text, forKey: "TXT") }
}

@Suite struct AddingTheMacroTests {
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
