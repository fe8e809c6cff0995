// The generated code that classes, structs and enums share.
extension Model {
  /// Uses of what is deprecated give no warning in a declaration that is deprecated itself.
  static var deprecation: String { "@available(*, deprecated, message: \"Only ArchiveKit calls this.\") " }

  /// A member of its own, since one that meets a requirement of `Archivable` can take that one's isolation.
  static var isolation: String { "private static var _archiveIsolation: (any _Concurrency.Actor)? { #isolation }" }

  /// Types are named only where the compiler expects one, since in an expression a member of that name would win.
  func schema(of type: String, above: String? = nil, flags: [String] = [], checksIsolation: Bool) -> String {
    var arguments = ["_Model.self"] + (above.map { ["above: \($0)"] } ?? [])
    for label in ["name", "formerNames", "version"] {
      if let value = attribute.argument(label) { arguments.append("\(label): \(value)") }
    }
    if !allowLists.isEmpty {
      let lists = allowLists.map { $1.choosing("_Model.\($0)", else: "[]", as: "[Any.Type]") }
      arguments.append("allowing: " + lists.list)
    }
    if !migrations.isEmpty {
      let steps = migrations.map { $2.choosing("(\($0), _Model.\($1))", else: "nil", as: "_ArchiveSchema.Step?") }
      arguments.append("migrations: " + steps.list)
    }
    arguments += (flags + (observesInherited ? ["observesInherited"] : [])).map { "\($0): true" }
    if checksIsolation { arguments.append("isolation: _Model._archiveIsolation") }
    if isEnum { arguments += caseArguments }
    if !ignoredNames.isEmpty { arguments.append("ignoring: " + ignoredNames.list) }
    let fields = isEnum ? payloadFields : propertyFields
    let expressions = fields.enumerated().map { position, field in
      // A field that is not compiled keeps the positions of the others.
      let absent =
        "_ArchiveField([\"AK.absent.\(type.withoutBackticks).\(position)\"], payload: Swift.Bool.self, ofCase: -1)"
      return field.condition.choosing(field.expression, else: absent, as: "_ArchiveField", after: field.setup)
    }
    return "typealias _Model = \(type)\nreturn _ArchiveSchema("
      + (arguments + ["fields: " + expressions.list]).joined(separator: ", ") + ")"
  }

  /// An entry of the schema's fields, and the declarations that it needs before it.
  typealias Field = (expression: String, setup: String, condition: Condition)

  /// Members of a struct or enum. They stand in its body, where they see the same names as its own and share its isolation.
  var valueTypeMembers: [String] {
    // Release 1.0 coded a value on any thread even where it is isolated by inference. That stays where no code can tell.
    let checksIsolation = runsOwnCode || typeAttributes.inAnyClause.named("MainActor") != nil
    let schema = schema(of: "Self", checksIsolation: checksIsolation)
    return [
      "\(silencer)public static var _archiveSchema: _ArchiveSchema {\n\(schema)\n}",
      "\(silencer)public func _archiveFields(to _writer: _FieldWriter) throws {\n\(isEnum ? caseWrites : propertyWrites)\n}",
    ] + (checksIsolation ? [Self.isolation] : []) + (isEnum ? [initialiser(caseReads)] : [])
  }

  /// It stands in an extension, so that the struct keeps its memberwise initialiser.
  var structInitialiser: String { initialiser("typealias _Model = Self\n" + propertyReads(from: "_reader")) }

  private var silencer: String { hasDeprecatedMembers ? Self.deprecation : "" }

  private func initialiser(_ body: String) -> String {
    "\(silencer)public init(_archive _reader: _FieldReader) throws {\n\(body)\n}"
  }
}

extension [String] {
  var list: String { "[" + joined(separator: ", ") + "]" }

  /// The arguments of a case, which has no parentheses without any.
  var arguments: String { isEmpty ? "" : "(" + joined(separator: ", ") + ")" }
}
