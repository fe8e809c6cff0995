import TestSupport
import Testing

/// Writes models that combine the forms of declaration at random, with code that checks their round trip.
private struct ModelGenerator {
  private struct Property {
    let declaration: String
    let name: String
    /// What the property is set to, and what it is to be after loading.
    let value: String
    let expected: String
    let key: String?
    let needsArgument: Bool
  }

  private typealias Kind = (type: String, first: String, second: String)

  private static let kinds: [Kind] = [
    ("Int", "1", "-7"), ("String", "\"a\"", "\"$null\""), ("Bool", "false", "true"), ("Double", "0.5", "2"),
    ("[String]", "[]", "[\"x\", \"é\"]"), ("Int?", "3", "nil"), ("UInt8?", "nil", "4"), ("Level", ".low", ".high"),
    ("[Int: Level]", "[:]", "[2: .high]"), ("Set<Int>", "[1]", "[2, 3]"), ("Sibling", "Sibling()", "Sibling(size: 9)"),
  ]

  static let preamble = """
    import Observation
    enum Level: Int, Codable { case low, high }
    @propertyWrapper struct Plain<Value> { var wrappedValue: Value }
    @propertyWrapper struct lowered<Value> { var wrappedValue: Value }
    @propertyWrapper final class Boxed<Value> {
      var wrappedValue: Value
      init(wrappedValue: Value) { self.wrappedValue = wrappedValue }
    }
    protocol Entity: Archivable {}
    @MainActor protocol Screen {}
    nonisolated(unsafe) var observerCalls = 0
    @MainActor func copy<Model>(_ model: Model, keys: Set<String>?, _ name: String) throws -> Model {
      let data = try Archiver().encode(model)
      let graph = try ArchiveGraph(data: data)
      if let keys, case .object(let root) = try graph.node(graph.top["root"] ?? .null) {
        let stored = Set(root.fields.keys.compactMap(\\.string).filter { !$0.hasPrefix("AK.") })
        if stored != keys { print(name, "has the keys", stored.sorted()) }
      }
      observerCalls = 0
      let copy = try Unarchiver().decode(Model.self, from: data)
      if observerCalls > 0 { print(name, "ran observers") }
      return copy
    }
    """

  private var random: SeededGenerator

  init(seed: UInt64) { random = SeededGenerator(seed: seed) }

  mutating func model(_ number: Int) -> String {
    let body = number % 4 == 3 ? enumModel(number) : recordModel(number)
    return """
      enum Space\(number) {
      @Archivable struct Sibling: Equatable { var size = 0 }
      \(body)
      }
      try Space\(number).check()
      """
  }

  private mutating func chance(_ percent: Int) -> Bool { Int.random(in: 0..<100, using: &random) < percent }

  private mutating func pick<Value>(_ values: [Value]) -> Value {
    values[Int.random(in: values.indices, using: &random)]
  }

  /// Puts an attribute or a member where it counts, perhaps under a condition and beside one that does not.
  private mutating func placed(_ text: String, decoy: String) -> String {
    pick([
      text, text, "#if canImport(Foundation)\n\(text)\n#endif", "#if NEVER\n\(decoy)\n#else\n\(text)\n#endif",
      "#if NEVER\n\(decoy)\n#elseif true\n#if !NEVER\n\(text)\n#endif\n#endif",
    ])
  }

  private mutating func property(_ number: Int, allowsWrappers: Bool, needsDefault: Bool, isObservable: Bool)
    -> Property
  {
    let kind = pick(Self.kinds)
    let twin = number > 0 && !allowsWrappers && !isObservable ? "_p\(number - 1)" : "q\(number)"
    // `@Observable` itself cannot take a name with a space.
    let name = pick(["p\(number)", isObservable ? "r\(number)" : "`p \(number)`", twin])
    let hasDefault = needsDefault || chance(70)
    let isIgnored = hasDefault && chance(15)
    let isConstant = !hasDefault && chance(40)
    var key: String? = name.filter { $0 != "`" }
    var attributes = ""
    if isIgnored {
      attributes = placed("@ArchiveIgnored", decoy: "@ArchiveKey(\"decoy\(number)\")") + "\n"
      key = nil
    } else if chance(30) {
      attributes =
        placed("@ArchiveKey(\"k\(number)\")", decoy: hasDefault ? "@ArchiveIgnored" : "@ArchiveKey(\"decoy\(number)\")")
        + "\n"
      key = "k\(number)"
    }
    let isWrapped = allowsWrappers && hasDefault && chance(40)
    if isWrapped { attributes += pick(["@Plain ", "@Boxed ", "@lowered ", "@Plain @Boxed "]) }
    let observers =
      !isConstant && chance(40)
      ? pick([" { didSet { observerCalls += 1 } }", " { willSet { observerCalls += 1 } }"]) : ""
    let declaration =
      "\(attributes)\(isConstant ? "let" : "var") \(name): \(kind.type)\(hasDefault ? " = " + kind.first : "")\(observers)"
    return Property(
      declaration: placed(declaration, decoy: "var absent\(number): NoSuchType = 0"), name: name, value: kind.second,
      expected: isIgnored ? kind.first : kind.second, key: key, needsArgument: !hasDefault)
  }

  private mutating func recordModel(_ number: Int) -> String {
    let shape = pick(["struct", "final class", "class", "subclass", "object", "observable"])
    let isObservable = shape == "observable"
    let allowsWrappers = !isObservable && chance(60)
    let inheritsInitialiser = shape == "subclass" && chance(50)
    let properties = (0..<Int.random(in: 1...6, using: &random)).map {
      property(
        $0, allowsWrappers: allowsWrappers, needsDefault: inheritsInitialiser || isObservable,
        isObservable: isObservable)
    }
    let conformances = shape == "subclass" ? [] : pick([[], [], ["Screen"], ["Entity"]])
    let parents = (shape == "subclass" ? ["Base"] : shape == "object" ? ["NSObject"] : []) + conformances
    let keyword = shape == "struct" || shape == "class" ? shape : "final class"
    let assignments = properties.filter(\.needsArgument).map { "self.\($0.name) = \($0.value)" }
    let superCall = shape == "subclass" || shape == "object" ? ["super.init()"] : []
    let initialiser =
      inheritsInitialiser ? "" : "init(sample: Void) {\n\((assignments + superCall).joined(separator: "\n"))\n}"
    let changes = properties.filter { !$0.needsArgument }.map { "model.\($0.name) = \($0.value)" }
    let keys = properties.compactMap(\.key) + (shape == "subclass" ? ["inherited"] : [])
    return """
      @Archivable class Base { var inherited = 0 }
      \(isObservable ? "@Observable " : "")@Archivable \(keyword) Model\(parents.isEmpty ? "" : ": " + parents.joined(separator: ", ")) {
      \(properties.map(\.declaration).joined(separator: "\n"))
      \(initialiser)
      }
      @MainActor static func check() throws {
      @MainActor func change(_ model: inout Model) {
      \(changes.joined(separator: "\n"))
      }
      var model = Model(\(inheritsInitialiser ? "" : "sample: ()"))
      change(&model)
      let loaded = try copy(model, keys: \(keys), "\(number)")
      \(properties.map { "if loaded.\($0.name) != \($0.expected) { print(\(number), \($0.name.debugDescription)) }" }.joined(separator: "\n"))
      }
      """
  }

  private mutating func enumModel(_ number: Int) -> String {
    var declarations = chance(30) ? ["case impossible(Never)"] : []
    var values: [String] = []
    for position in 0..<Int.random(in: 1...4, using: &random) {
      let name = pick(["c\(position)", "`c \(position)`", "`\(["default", "case", "class", "repeat"][position])`"])
      let parts = (0..<Int.random(in: 0...3, using: &random)).map { part in
        let label = pick(["", "l\(part): ", "`l \(part)`: ", part == 0 ? "`inout`: " : "", part == 1 ? "in: " : ""])
        let kind = pick(Self.kinds)
        return (declared: label + kind.type + (chance(25) ? " = " + kind.first : ""), given: label + kind.second)
      }
      let attribute =
        chance(30) ? placed("@ArchiveKey(\"k\(position)\")", decoy: "@ArchiveKey(\"decoy\(position)\")") + "\n" : ""
      let payload = parts.isEmpty ? "" : "(\(parts.map(\.declared).joined(separator: ", ")))"
      declarations.append(placed("\(attribute)case \(name)\(payload)", decoy: "case absent\(position)(NoSuchType)"))
      values.append(".\(name)" + (parts.isEmpty ? "" : "(\(parts.map(\.given).joined(separator: ", ")))"))
    }
    return """
      @Archivable enum Model: Equatable {
      \(declarations.joined(separator: "\n"))
      }
      @MainActor static func check() throws {
      let values: [Model] = [\(values.joined(separator: ", "))]
      if try copy(values, keys: nil, "\(number)") != values { print(\(number), "differs") }
      }
      """
  }
}

@Suite struct GeneratedModelTests {
  /// `ARCHIVEKIT_MODEL_SEED` tries other models, and `ARCHIVEKIT_MODEL_SOURCE` names a file to write them to.
  @Test(.enabled(if: Machine.isLinux, "Links a program by hand"))
  func eachCompilesWithoutWarningsAndComesBackTheSame() throws {
    let seed = ProcessInfo.processInfo.environment["ARCHIVEKIT_MODEL_SEED"].flatMap { UInt64($0) } ?? 4
    var generator = ModelGenerator(seed: seed)
    let source = ([ModelGenerator.preamble] + (0..<32).map { generator.model($0) } + ["print(\"checked\")"])
    if let path = ProcessInfo.processInfo.environment["ARCHIVEKIT_MODEL_SOURCE"] {
      try Data(source.joined(separator: "\n")).write(to: URL(filePath: path))
    }
    let outcome = try Compiler.run(source.joined(separator: "\n"))
    #expect(outcome.lines == ["checked"], "seed \(seed): \(outcome)")
  }
}
