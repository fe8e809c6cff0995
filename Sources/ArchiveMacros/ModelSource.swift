// The generated code that classes, structs and enums share.
extension Model {
  /// An attribute that marks a generated member as deprecated, so that its uses of deprecated members give no warnings.
  static var deprecation: String { "@available(*, deprecated, message: \"Only ArchiveKit calls this.\") " }

  /// The source of a property that gives the type's actor isolation.
  ///
  /// It is a separate member, since one that satisfies a requirement of `Archivable` can take that requirement's
  /// isolation.
  static var isolation: String { "private static var _archiveIsolation: (any _Concurrency.Actor)? { #isolation }" }

  /// The body of the `_archiveSchema` property, which describes the type to the archiver.
  ///
  /// `above` is the source of the superclass's schema. Types are named through type aliases, since in an expression a
  /// member with the same name as the type would shadow it.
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
      // A field that an `#if` excludes gets a placeholder, so that the other fields keep their positions.
      let absent =
        "_ArchiveField([\"AK.absent.\(type.withoutBackticks).\(position)\"], payload: Swift.Bool.self, ofCase: -1)"
      return field.condition.choosing(field.expression, else: absent, as: "_ArchiveField", after: field.setup)
    }
    return "typealias _Model = \(type)\nreturn _ArchiveSchema("
      + (arguments + ["fields: " + expressions.list]).joined(separator: ", ") + ")"
  }

  /// The source of one entry in the schema's fields, the declarations that it needs first, and its `#if` condition.
  typealias Field = (expression: String, setup: String, condition: Condition)

  /// The generated members of a struct or enum. They go into its body, so that they see the same names as its own
  /// members and share its isolation.
  var valueTypeMembers: [String] {
    // Release 1.0 coded a value on any thread, even if its type was isolated by inference. Keep allowing that for a
    // type that runs none of its own code and is not marked `@MainActor`.
    let checksIsolation = runsOwnCode || typeAttributes.inAnyClause.named("MainActor") != nil
    let schema = schema(of: "Self", checksIsolation: checksIsolation)
    return [
      "\(silencer)public static var _archiveSchema: _ArchiveSchema {\n\(schema)\n}",
      "\(silencer)public func _archiveFields(to _writer: _FieldWriter) throws {\n\(isEnum ? caseWrites : propertyWrites)\n}",
    ] + (checksIsolation ? [Self.isolation] : []) + (isEnum ? [initialiser(caseReads)] : [])
  }

  /// The initialiser that decodes a struct. It goes into an extension, so that the struct keeps its memberwise
  /// initialiser.
  var structInitialiser: String { initialiser("typealias _Model = Self\n" + propertyReads(from: "_reader")) }

  /// The attribute that silences deprecation warnings in a generated member, or nothing if none is needed.
  private var silencer: String { hasDeprecatedMembers ? Self.deprecation : "" }

  private func initialiser(_ body: String) -> String {
    "\(silencer)public init(_archive _reader: _FieldReader) throws {\n\(body)\n}"
  }
}

extension [String] {
  var list: String { "[" + joined(separator: ", ") + "]" }

  /// The elements as the parenthesised arguments of an enum case, or an empty string if there are none.
  var arguments: String { isEmpty ? "" : "(" + joined(separator: ", ") + ")" }
}
