import TestSupport
import Testing

private enum OneID {
  @Archivable class Base {}
  @Archivable final class Sub: Base { var id = 0 }
}

private enum TwoIDs {
  @Archivable class Base { private var id = 1 }
  @Archivable final class Sub: Base { var id = 2 }
  @Archivable final class Generic<Value>: Base { var id = 0 }
}

private enum Resolved {
  @Archivable class Base { @ArchiveKey("baseID") private var id = 1 }
  @Archivable final class Sub: Base { var id = 0 }
}

private enum Renamed {
  @Archivable class Base { @ArchiveKey(formerNames: ["id"]) var rowID = 0 }
  @Archivable(name: "Sub") final class Careless: Base { var id = 0 }
  @Archivable final class Sub: Base { @ArchiveKey("Sub.id") var id = 0 }
}

private enum HandWritten {
  #if canImport(ObjectiveC)
    @objc(Leaflet)  // Archives in these tests have this name.
  #endif
  final class Leaflet: NSObject, NSSecureCoding {
    static var supportsSecureCoding: Bool { true }

    override init() {}
    init?(coder: NSCoder) {}

    func encode(with coder: NSCoder) {
      coder.encode(7, forKey: "NUMBER")
      coder.encode(3, forKey: "pages")
    }
  }
}

#if canImport(ObjectiveC)
  @objc(HierarchyEvolutionPaper)
#endif
@Archivable private class Paper: NSObject, NSSecureCoding {
  class var supportsSecureCoding: Bool { true }
  var number = 0

  required init?(coder: NSCoder) { number = coder.decodeInteger(forKey: "NUMBER") }
  func encode(with coder: NSCoder) { coder.encode(number, forKey: "NUMBER") }
}

@Archivable private final class Leaflet: Paper { var pages = 0 }

@Archivable private class Animal { var name = "" }

@Archivable(version: 2) private final class Cat: Animal {
  @ArchiveMigration(from: 1) static func unrelated(_ record: inout ArchiveRecord) { record.remove(forKey: "lives") }
}

@Archivable(version: 2) private final class Dog: Animal {
  @ArchiveMigration(from: 1) static func flatten(_ record: inout ArchiveRecord) throws {
    try record.copy("name", from: record.record(forKey: "super"), to: "name")
    record.remove(forKey: "super")
  }
}

private enum Earlier {
  @Archivable(version: 2) class Root { var cents = 500 }
  @Archivable final class Leaf: Root {}
}

@Archivable(version: 2) private class Priced {
  var cents = 0

  @ArchiveMigration(from: 1) static func toCents(_ record: inout ArchiveRecord) throws {
    record.set(try record.value(Int.self, forKey: "cents") * 100, forKey: "cents")
  }
}

@Archivable private final class Leaf: Priced {}
@Archivable(formerNames: ["Priced"]) private final class SplitOff: Priced {}

@Suite struct HierarchyEvolutionTests {
  @Test(arguments: [1, 200])
  func aPropertyKeepsItsValueWhenItsNamesakeGoes(count: Int) throws {
    let loaded = try reread((0..<count).map { _ in TwoIDs.Sub() }, as: [OneID.Sub].self)
    #expect(loaded.map(\.id) == Array(repeating: 2, count: count))
  }

  @Test func oneValueForTwoNamesakesIsNotGuessedAt() throws {
    let old = OneID.Sub()
    old.id = 77
    let error = failure { try reread(old, as: TwoIDs.Sub.self) }
    #expect(error?.kind == .typeMismatch && error?.path == "id")
    #expect(try reread(old, as: Resolved.Sub.self).id == 77)
  }

  @Test func aSuperclassesFormerNameIsNotASubclassesKey() throws {
    #expect(failure { try reread(TwoIDs.Sub(), as: Renamed.Careless.self) }?.remedy?.contains(#""Sub.id""#) == true)
    let loaded = try reread(TwoIDs.Sub(), as: Renamed.Sub.self)
    #expect(loaded.rowID == 1 && loaded.id == 2)
  }

  @Test func aSubclassThatInheritsAKeptInitialiserGetsItsOwnValues() throws {
    let letter = try reread(HandWritten.Leaflet(), as: Leaflet.self)
    #expect(letter.number == 7 && letter.pages == 3)
  }

  @Test func aMigrationMustTakeWhatCodableKeptUnderSuper() throws {
    let stored = ["super": ["name": "Rex"]]
    #expect(failure { try reread(stored, as: Cat.self) }?.message.hasSuffix("the key super") == true)
    #expect(try reread(stored, as: Dog.self).name == "Rex")
  }

  @Test func aNamesakesKeyHasNoGenericArguments() throws {
    let old = TwoIDs.Generic<Int>()
    old.id = 77
    #expect(try reread(old, as: TwoIDs.Generic<String>.self).id == 77)
  }

  @Test func aClassThatWasSplitOffLeavesItsSuperclassItsVersion() throws {
    let split = SplitOff()
    let whole = Priced()
    split.cents = 5
    whole.cents = 6
    #expect(try roundTrip(split).cents == 5 && reread(whole, as: SplitOff.self).cents == 6)
  }

  @Test func aRenamedSuperclassDoesNotMigrateTwice() {
    #expect(failure { try reread(Earlier.Leaf(), as: Leaf.self) }?.message.hasSuffix("but one of Root") == true)
  }
}
