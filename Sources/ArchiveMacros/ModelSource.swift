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
    arguments += flags.map { "\($0): true" }
    if isEnum { arguments.append("cases: " + list(cases.map(\.names))) }
    let fields =
      properties.map {
        "_ArchiveField(\($0.names), \\\(type).\($0.name), hasDefault: \($0.hasDefault), hold: .\($0.hold))"
      }
      + cases.enumerated().flatMap { index, item in
        item.payload.map { "_ArchiveField([\"\($0.key)\"], payload: (\($0.type)).self, ofCase: \(index))" }
      }
    return "_ArchiveSchema(\((arguments + ["fields: " + list(fields)]).joined(separator: ", ")))"
  }

  func propertyReads(from reader: String) -> String {
    properties.enumerated().map { index, property in
      property.hasDefault
        ? "if try \(reader).has(\(index)) { self.\(property.name) = try \(reader).stored(\(index)) }"
        : "self.\(property.name) = try \(reader).required(\(index))"
    }.joined(separator: "\n")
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
    let branches = numberedCases.map { item in
      let values = zip(item.fields, cases[item.index].payload).map { index, value in
        let defaulted = value.defaultValue.map {
          "_reader.has(\(index)) ? (_reader.stored(\(index)) as \(value.type)) : (\($0))"
        }
        return (value.label.map { "\($0): " } ?? "") + (defaulted ?? "_reader.required(\(index))")
      }
      return "case \(item.index): self = \(values.isEmpty ? "" : "try ").\(item.name)\(tuple(values))"
    }
    return
      "switch try _reader.selectedCase() {\n\(branches.joined(separator: "\n"))\ndefault: throw _reader.unknownCase\n}"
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
