// The pieces of generated code that classes, structs and enums share.
extension Model {
  /// Uses of what is deprecated give no warning in a declaration that is deprecated itself.
  static var deprecation: String { "@available(*, deprecated, message: \"Only ArchiveKit calls this.\") " }

  /// Types are named only where the compiler expects one, since in an expression a member of that name would win.
  func schema(of type: String, above: String? = nil, flags: [String] = [], checksIsolation: Bool) -> String {
    var arguments = ["_Model.self"] + (above.map { ["above: \($0)"] } ?? [])
    for label in ["name", "formerNames", "version"] {
      if let value = attribute.argument(label) { arguments.append("\(label): \(value)") }
    }
    if !allowLists.isEmpty {
      arguments.append("allowing: " + allowLists.map { "_Model.\($0)" }.joined(separator: " + "))
    }
    if !migrations.isEmpty {
      arguments.append("migrations: " + list(migrations.map { "\($0.version): _Model.\($0.function)" }))
    }
    arguments += (flags + (observesInherited ? ["observesInherited"] : [])).map { "\($0): true" }
    if checksIsolation { arguments.append("isolation: #isolation") }
    if isEnum {
      let names = cases.enumerated().map {
        choice("[Swift.String]", $1.condition, $1.names, else: "[\"AK.absent.\($0)\"]")
      }
      arguments.append("cases: " + list(names))
    }
    var fields: [String] = []
    func add(_ field: String, under condition: String?, payload: String? = nil) {
      // It keeps the positions of the others.
      let absent = "_ArchiveField([\"AK.absent.\(type).\(fields.count)\"], payload: Swift.Bool.self, ofCase: -1)"
      let alias = payload.map { "typealias _Payload = \($0)\n" } ?? ""
      fields.append(choice("_ArchiveField", condition, field, else: absent, after: alias))
    }
    for property in properties {
      add(
        "_ArchiveField(\(property.names), \\_Model.\(property.name), hasDefault: \(property.hasDefault), "
          + "hold: .\(property.hold), declaredAs: \"\(property.name.filter { $0 != "`" })\", "
          + "isObserved: \(property.isObserved))", under: property.condition)
    }
    for (index, item) in cases.enumerated() {
      for part in item.payload {
        add(
          "_ArchiveField([\"\(part.key)\"], payload: _Payload.self, ofCase: \(index))", under: item.condition,
          payload: part.type)
      }
    }
    return "typealias _Model = \(type)\nreturn _ArchiveSchema("
      + (arguments + ["fields: " + list(fields)]).joined(separator: ", ") + ")"
  }

  /// A wrapper's setter needs all properties initialised, and its observers must not overwrite what was restored.
  func propertyReads(from reader: String) -> String {
    func turn(_ property: Property) -> Int {
      property.hasDefault ? (property.isWrapped && property.isObserved ? 2 : 3) : property.isWrapped ? 1 : 0
    }
    func reads(inTurns turns: Range<Int>) -> [String] {
      turns.flatMap { number in properties.enumerated().filter { turn($0.element) == number } }.map { index, property in
        let read =
          property.hasDefault
          ? "if try \(reader).has(\(index)) { self.\(property.storage) = try \(reader).stored(\(index)) }"
          : "self.\(property.name) = try \(reader).required(\(index))"
        return under(property.condition, read)
      }
    }
    let exposed = properties.contains { turn($0) == 2 } ? properties.filter { turn($0) == 0 && !$0.isConstant } : []
    let keep = exposed.enumerated().map { under($1.condition, "let _kept\($0) = self.\($1.name)") }
    let restore = exposed.enumerated().map { under($1.condition, "self.\($1.storage) = _kept\($0)") }
    return [reads(inTurns: 0..<2), keep, reads(inTurns: 2..<3), restore, reads(inTurns: 3..<4)].joined()
      .joined(separator: "\n")
  }

  var propertyWrites: String {
    properties.enumerated().map { under($1.condition, "try _writer.write(self.\($1.name), \($0))") }.joined(
      separator: "\n")
  }

  func valueTypeMembers(checksIsolation: Bool) -> String {
    let silencer = hasDeprecatedMembers ? Self.deprecation : ""
    return """
      \(silencer)public static var _archiveSchema: _ArchiveSchema {
      \(schema(of: "Self", checksIsolation: checksIsolation))
      }
      \(silencer)public init(_archive _reader: _FieldReader) throws {
      \(isEnum ? caseReads : propertyReads(from: "_reader"))
      }
      \(silencer)public func _archiveFields(to _writer: _FieldWriter) throws {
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
    let branches = numberedCases.map { index, _, fields in
      let check = cases[index].availability.map { "guard #available(\($0)) else { throw _reader.unknownCase }\n" }
      return under(cases[index].condition, "case \(index):\n" + (check ?? "") + read(cases[index], fields: fields))
    }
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
    let overloaded = overloadedCases.map(\.name)
    var branches = numberedCases.filter { !overloaded.contains($0.name) }.map { item in
      under(
        cases[item.index].condition,
        "case .\(item.name)\(tuple(item.fields.map { "let value\($0)" })):\ntry _writer.select(case: \(item.index))"
          + item.fields.map { "\ntry _writer.write(value\($0), \($0))" }.joined())
    }
    if !overloaded.isEmpty {
      let signatures = numberedCases.filter { overloaded.contains($0.name) }.map {
        "\"\(cases[$0.index].signature)\": \($0.index)"
      }
      branches.append("default: try _writer.write(overloadedCase: self, signatures: \(list(signatures)))")
    }
    return cases.isEmpty ? "" : "switch self {\n\(branches.joined(separator: "\n"))\n}"
  }

  private func under(_ condition: String?, _ code: String) -> String {
    condition.map { "#if \($0)\n\(code)\n#endif" } ?? code
  }

  /// An expression that depends on an `#if`, or needs a declaration.
  private func choice(
    _ type: String, _ condition: String?, _ value: String, else other: String, after setup: String = ""
  )
    -> String
  {
    guard condition != nil || !setup.isEmpty else { return value }
    let body = setup + "return " + value
    return "{ () -> \(type) in\n\(condition.map { "#if \($0)\n\(body)\n#else\nreturn \(other)\n#endif" } ?? body)\n}()"
  }

  private func list(_ items: [String]) -> String { "[" + items.joined(separator: ", ") + "]" }

  private func tuple(_ items: [String]) -> String { items.isEmpty ? "" : "(" + items.joined(separator: ", ") + ")" }
}
