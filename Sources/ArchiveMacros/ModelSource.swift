// The pieces of generated code that classes, structs and enums share.
extension Model {
  func schema(of type: String, above: String? = nil, flags: [String] = []) -> String {
    var arguments = ["\(type).self"] + (above.map { ["above: \($0)"] } ?? [])
    for label in ["name", "formerNames", "version"] {
      if let value = attribute.argument(label) { arguments.append("\(label): \(value)") }
    }
    if !allowLists.isEmpty {
      arguments.append("allowing: " + allowLists.map { "\(type).\($0)" }.joined(separator: " + "))
    }
    if !migrations.isEmpty {
      arguments.append("migrations: " + list(migrations.map { "\($0.version): \(type).\($0.function)" }))
    }
    arguments += (flags + (observesInherited ? ["observesInherited"] : [])).map { "\($0): true" }
    if isEnum { arguments.append("cases: " + list(cases.map(\.names))) }
    let fields =
      properties.map {
        "_ArchiveField(\($0.names), \\\(type).\($0.name), hasDefault: \($0.hasDefault), hold: .\($0.hold))"
          + ".declared(as: \"\($0.name.filter { $0 != "`" })\", isObserved: \($0.isObserved))"
      }
      + cases.enumerated().flatMap { index, item in
        item.payload.map { "_ArchiveField([\"\($0.key)\"], payload: (\($0.type)).self, ofCase: \(index))" }
      }
    return "_ArchiveSchema(\((arguments + ["fields: " + list(fields)]).joined(separator: ", ")))"
  }

  /// A wrapper's setter needs all properties initialised, and its observers must not overwrite what was restored.
  func propertyReads(from reader: String) -> String {
    func turn(_ property: Property) -> Int {
      property.hasDefault ? (property.isWrapped && property.isObserved ? 2 : 3) : property.isWrapped ? 1 : 0
    }
    func reads(inTurns turns: Range<Int>) -> [String] {
      turns.flatMap { number in properties.enumerated().filter { turn($0.element) == number } }.map { index, property in
        property.hasDefault
          ? "if try \(reader).has(\(index)) { self.\(property.storage) = try \(reader).stored(\(index)) }"
          : "self.\(property.name) = try \(reader).required(\(index))"
      }
    }
    let exposed = properties.contains { turn($0) == 2 } ? properties.filter { turn($0) == 0 && !$0.isConstant } : []
    let keep = exposed.enumerated().map { "let _kept\($0) = self.\($1.name)" }
    let restore = exposed.enumerated().map { "self.\($1.storage) = _kept\($0)" }
    return [reads(inTurns: 0..<2), keep, reads(inTurns: 2..<3), restore, reads(inTurns: 3..<4)].joined()
      .joined(separator: "\n")
  }

  var propertyWrites: String {
    properties.enumerated().map { "try _writer.write(self.\($1.name), \($0))" }.joined(separator: "\n")
  }

  var valueTypeMembers: String {
    """
    public static var _archiveSchema: _ArchiveSchema { \(schema(of: "Self")) }
    public init(_archive _reader: _FieldReader) throws {
    \(isEnum ? caseReads : propertyReads(from: "_reader"))
    }
    public func _archiveFields(to _writer: _FieldWriter) throws {
    \(isEnum ? caseWrites : propertyWrites)
    }
    """
  }

  /// Each case with the positions of its payload among all fields.
  private var numberedCases: [(index: Int, name: String, fields: Range<Int>)] {
    var next = 0
    return cases.enumerated().map { index, item in
      defer { next += item.payload.count }
      return (index, item.name, next..<next + item.payload.count)
    }
  }

  private var caseReads: String {
    let branches = numberedCases.map { "case \($0.index):\n" + read(cases[$0.index], fields: $0.fields) }
    return
      "switch try _reader.selectedCase() {\n\(branches.joined(separator: "\n"))\ndefault: throw _reader.unknownCase\n}"
  }

  /// Defaults are taken from a case that the compiler builds, since their names can mean something else in here.
  private func read(_ item: Case, fields: Range<Int>) -> String {
    let values = zip(fields, item.payload).enumerated().map { position, value in
      let canBeLeftOut = value.1.label != nil || item.payload[position...].allSatisfy(\.hasDefault)
      return (
        index: value.0, label: value.1.label.map { "\($0): " } ?? "", type: value.1.type,
        isDefaulted: value.1.hasDefault && canBeLeftOut
      )
    }
    let required = values.filter { !$0.isDefaulted }.map { "\($0.label)_reader.required(\($0.index))" }
    let attempt = required.isEmpty ? "" : "try "
    guard required.count < values.count else { return "self = \(attempt).\(item.name)\(tuple(required))" }
    let all = values.map {
      $0.label + ($0.isDefaulted ? "_reader.has(\($0.index)) ? (_reader.stored(\($0.index)) as \($0.type)) : " : "")
        + "value\($0.index)"
    }
    // Without the collection, the compiler warns that the outcome is known.
    return """
      switch \(attempt)Swift.CollectionOfOne(Self.\(item.name)(\(required.joined(separator: ", "))))[0] {
      case .\(item.name)\(tuple(fields.map { "let value\($0)" })): self = try .\(item.name)\(tuple(all))
      \(cases.count > 1 ? "default: throw _reader.unknownCase" : "")
      }
      """
  }

  private var caseWrites: String {
    let branches = numberedCases.map { item in
      "case .\(item.name)\(tuple(item.fields.map { "let value\($0)" })):\ntry _writer.select(case: \(item.index))"
        + item.fields.map { "\ntry _writer.write(value\($0), \($0))" }.joined()
    }
    return cases.isEmpty ? "" : "switch self {\n\(branches.joined(separator: "\n"))\n}"
  }

  private func list(_ items: [String]) -> String { "[" + items.joined(separator: ", ") + "]" }

  private func tuple(_ items: [String]) -> String { items.isEmpty ? "" : "(" + items.joined(separator: ", ") + ")" }
}
