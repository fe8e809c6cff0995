import TestSupport
import Testing

@Archivable private class Animal {
  private var secret: Int
  let name: String
  var nickname: String?
  @ArchiveIgnored var cache = "fresh"

  init(name: String, secret: Int) {
    self.name = name
    self.secret = secret
  }
  var animalSecret: Int { secret }
}

@Archivable private class Dog: Animal {
  private var secret = 0
  var tricks: [Trick] = []

  init(name: String) {
    super.init(name: name, secret: 1)
    secret = 2
  }
  var dogSecret: Int { secret }
}

@Archivable private final class Puppy: Dog {
  var weeks = 0
}

private final class Stray: Dog {
  var found = "street"
}

@Archivable private indirect enum Trick: Equatable {
  case sit
  case fetch(String, metres: Double)
  case after(Trick, wait: Int?)
  @ArchiveKey("speak", formerNames: ["bark"]) case talk
}

@Archivable private enum Size: Int {
  case small = 1
  case large = 5
}

@Archivable private struct Box<Content: Equatable>: Equatable {
  let content: Content
  var more: [Content] = []
}

@Archivable(name: "Person", formerNames: ["OldApp.Contact"]) private struct Renamed {
  @ArchiveKey(formerNames: ["_name"]) var name = ""
  @ArchiveKey("$years") var age = 0
  var `default`: Int!
}

private class PlainBase { var lost = 1 }

@Archivable private final class OnPlainBase: PlainBase {
  var kept = 2
  override init() {}
}

@Archivable private final class Observed {
  @ArchiveIgnored var changes = 0
  var value = 0 { didSet { changes += 1 } }
}

@Suite struct MacroTests {
  @Test(arguments: ArchiveFormat.allCases)
  func everyStoredPropertyUpTheChain(format: ArchiveFormat) throws {
    let puppy = Puppy(name: "Rex")
    puppy.weeks = 9
    puppy.nickname = "R"
    puppy.cache = "stale"
    puppy.tricks = [.sit, .after(.fetch("ball", metres: 2.5), wait: nil), .talk]
    let copy = try roundTrip(puppy, format)
    #expect(copy.name == "Rex" && copy.nickname == "R" && copy.weeks == 9 && copy.tricks == puppy.tricks)
    #expect(copy.animalSecret == 1 && copy.dogSecret == 2 && copy.cache == "fresh")
  }

  @Test func storedForms() throws {
    let dog = try #require(try ArchiveGraph(data: Archiver().encode(Dog(name: "Rex"))).root)
    #expect(dog.className == "Dog" && dog.superclassNames == ["Animal"])
    #expect(
      dog.fields["secret"] == .integer(1) && dog.fields["Dog.secret"] == .integer(2) && dog.fields["cache"] == nil)
    #expect(try ArchiveGraph(data: Archiver().encode(Box(content: 1))).root?.className == "Box<Int>")
    #expect(
      try ArchiveGraph(data: Archiver().encode(Trick.fetch("a", metres: 1))).root?.fields.keys.compactMap(\.string) == [
        "AK.case", "_0", "metres",
      ])
    #expect(try reread(Trick.talk, as: String.self) == "speak" && reread(Size.large, as: Int.self) == 5)
    #expect(try reread("bark", as: Trick.self) == .talk)
    #expect(failure { try reread("beg", as: Trick.self) }?.kind == .typeMismatch)
  }

  @Test func generics() throws {
    let box = Box(content: Box(content: Size.large), more: [Box(content: .small)])
    #expect(try roundTrip(box) == box)
  }

  @Test func stableAndFormerNames() throws {
    let root = try ArchiveGraph(data: Archiver().encode(Renamed(name: "A", age: 3))).root
    #expect(root?.className == "Person" && root?.fields["$$years"] == .integer(3))
    let old = try ArchiveGraph.data(className: "OldApp.Contact") {
      ["_name": $0.add(.value(.string("Ann"))), "$$years": $0.add(.value(.integer(30))), "default": .integer(4)]
    }
    let person = try Unarchiver().decode(Renamed.self, from: old)
    #expect(person.name == "Ann" && person.age == 30 && person.default == 4)
  }

  @Test func propertiesThatTheMacroCannotSeeAreNeverDropped() {
    #expect(failure { try Archiver().encode(Stray(name: "") as Dog) }?.remedy == "Add @Archivable to Stray.")
    #expect(failure { try Archiver().encode(OnPlainBase()) }?.message.contains("inherits lost from PlainBase") == true)
    struct Opaque: Equatable {}
    let error = failure { try Archiver().encode([Box(content: Opaque())]) }
    #expect(
      error?.kind == .unsupported && error?.path == "[0].content" && error?.remedy?.contains("@ArchiveIgnored") == true)
  }

  @Test func observersDoNotRun() throws {
    let observed = Observed()
    observed.value = 5
    let copy = try roundTrip(observed)
    #expect(copy.value == 5 && copy.changes == 0)
  }

  @Test func mistakesAreCompileErrors() throws {
    let cases = [
      ("struct A { var run: () -> Void }", "'run' holds a closure"),
      ("struct B { var pair = (1, 2) }", "'pair' holds a tuple"),
      ("struct C { let id = UUID() }", "'id' is a constant with an initial value"),
      ("actor E {}", "works on classes, structs and enums"),
      ("struct F { @ArchiveIgnored var cache: Int }", "'cache' is not archived, so it needs a default"),
      ("@OtherActor struct I {}", "the main actor, and to no other"),
      ("enum J: String { @ArchiveKey(\"z\") case a }", "stored as its raw value"),
      ("(version: 2) enum M: Int { case a }", "stored as its raw value has no version"),
      ("struct N { var a = 1; @ArchiveKey(formerNames: [\"a\"]) var b = 2 }", "also the current name of a member"),
      (
        "struct O { @ArchiveKey(\"b\") lazy var a = 1 }", "@ArchiveKey has no effect on a property that is not archived"
      ),
      ("enum P { @ArchiveIgnored case a }", "@ArchiveIgnored has no effect on an enum case"),
      ("struct Q { @ArchiveKey(\"b\") let fixed = 1 }", "'fixed' is a constant with an initial value"),
      ("enum R: Int { @ArchiveFallback case other }", "an enum with raw values cannot have one"),
      ("struct S<each Part> { var a = 1 }", "cannot have a parameter pack"),
      ("struct G { var a = 1; @ArchiveKey(\"a\") var b = 2 }", "'b' has the same name"),
      (
        "struct H { @ArchiveMigration(from: 1) static func step(_ r: inout ArchiveRecord) {} }",
        "raise @Archivable(version:)"
      ),
    ]
    let errors = try compileErrors(in: cases.map { "@Archivable\($0.0.hasPrefix("(") ? "" : " ")\($0.0)\n" }.joined())
    for (_, message) in cases { #expect(errors.contains { $0.contains(message) }, "\(message) in \(errors)") }
    #expect(errors.filter { $0.hasPrefix("<unknown>") } == [])
  }

  @Test func observationAndDefaultIsolation() throws {
    let observed =
      "import Observation\n@Observable @Archivable final class A { @ArchiveIgnored var a = 0; @ArchiveKey(\"c\") var b = 0 }"
    #expect(try compileErrors(in: observed) == [])
    let isolation = ["-default-isolation", "MainActor"]
    let free = "@Archivable nonisolated class B { var a = 1 }; @Archivable nonisolated struct C { var a = 1 }"
    #expect(try compileErrors(in: free, flags: isolation) == [])
  }

  @Test func aConstantThatCannotBeRestoredHasAFixIt() throws {
    #expect(try compile("@Archivable struct A { let id = UUID() }").errors.contains("note: make it a var"))
  }

  @Test func otherMistakesHaveFixItsToo() throws {
    let errors = try compile("@Archivable struct A { var run = {}; @ArchiveKey(\"b\") static var c = 1 }").errors
    #expect(errors.contains("note: mark it @ArchiveIgnored") && errors.contains("note: remove the attribute"))
  }

  @Test(.enabled(if: Machine.isLinux, "Links a program by hand"))
  func aModuleWhoseDefaultIsolationIsTheMainActor() throws {
    let source = """
      @Archivable struct Size { var width = 1 }
      @Archivable class Window { var size = Size() }
      @Archivable final class Panel: Window { var floats = true }
      @Archivable(version: 2) struct Desk {
        var window = Window()
        @ArchiveMigration(from: 1) static func step(_ record: inout ArchiveRecord) {}
      }
      @Archivable nonisolated final class Free {
        @Archivable struct Part { var number = 1 }
        var part = Part()
      }
      nonisolated func again<Value>(_ value: Value) -> String {
        do { return "\\(type(of: try Unarchiver().decode(Value.self, from: Archiver().encode(value))))" } catch { return "refused" }
      }
      print(again(Size()), again(Panel()), again(Desk()), again(Free()))
      let size = Size()
      let panel = Panel()
      let desk = Desk()
      print(await Task.detached { [size, panel, desk] in [again(size), again(panel), again(desk), again(Free())] }.value)
      print(again(Panel()))
      """
    let output = try Compiler.run(source, flags: ["-default-isolation", "MainActor"]).lines
    #expect(output == ["Size Panel Desk Free", #"["Size", "refused", "refused", "Free"]"#, "Panel"])
  }

  private func compileErrors(in source: String, flags: [String] = []) throws -> [Substring] {
    try compile(source, flags: flags).errors.split(separator: "\n").filter { $0.contains("error:") }
  }

  private func compile(_ source: String, flags: [String] = []) throws -> Child.Outcome {
    try Compiler.compile(source, in: Scratch(), flags: ["-typecheck"] + flags)
  }
}
