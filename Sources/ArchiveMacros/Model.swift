import SwiftDiagnostics
import SwiftSyntax
import SwiftSyntaxMacros

/// What `@Archivable` finds in a type's body, and what is wrong with it.
struct Model {
  struct Property {
    let name: String
    /// What to assign so that no observer runs.
    let storage: String
    let isWrapped: Bool
    /// An expression for the key and its former names.
    let names: String
    let hasDefault: Bool
    let isConstant: Bool
    let isObserved: Bool
    let hold: String
    /// The `#if` that it stands under.
    let condition: String?
  }

  struct Case {
    let name: String
    let names: String
    let payload: [(label: String?, key: String, type: String, hasDefault: Bool)]
    let condition: String?
    /// The arguments of the `#available` that its use needs.
    let availability: String?

    var signature: String {
      payload.isEmpty ? "" : ([name.filter { $0 != "`" }] + payload.map(\.key)).joined(separator: " ")
    }
  }

  let attribute: AttributeSyntax
  let isEnum: Bool
  private(set) var properties: [Property] = []
  private(set) var cases: [Case] = []
  private(set) var migrations: [(version: String, function: String)] = []
  /// The static properties that list allowed types. As an argument of the macro, a subclass would be a circular reference.
  private(set) var allowLists: [String] = []
  private(set) var problems: [Diagnostic] = []
  private(set) var observesInherited = false
  private(set) var hasDeprecatedMembers = false
  private(set) var hasOnlyLiteralDefaults = true
  private let hasRawValues: Bool
  private let isObservable: Bool
  private var usedKeys: Set<String> = []
  private var formerKeys: [ExprSyntax] = []

  init(_ declaration: some DeclGroupSyntax, attribute: AttributeSyntax) {
    self.attribute = attribute
    isEnum = declaration.is(EnumDeclSyntax.self)
    isObservable = declaration.attributes.named("Observable") != nil
    let firstInherited = declaration.inheritanceClause?.inheritedTypes.first?.type.simpleName ?? ""
    hasRawValues = ["String", "Int", "UInt"].contains(String(firstInherited.prefix { !$0.isNumber }))
    guard isEnum || declaration.is(ClassDeclSyntax.self) || declaration.is(StructDeclSyntax.self) else {
      report(attribute, "@Archivable works on classes, structs and enums")
      return
    }
    if let actor = declaration.attributes.globalActor, actor.attributeName.simpleName != "MainActor" {
      report(actor, "an @Archivable type can be isolated to the main actor, and to no other")
    }
    add(declaration.memberBlock.members, under: nil)
    if overloadedCases.count(where: \.payload.isEmpty) > 1 {
      report(attribute, "only one case without a payload can share its name with another case")
    }
    if let version = attribute.argument("version"), version.integerValue ?? 1 < 1 {
      report(version, "versions start at 1")
    } else if isEnum, hasRawValues, let version = attribute.argument("version"), version.integerValue != 1 {
      report(version, "an enum that is stored as its raw value has no version; migrate in the type that holds it")
    }
    for name in formerKeys where usedKeys.contains(name.trimmedDescription) {
      report(name, "this is also the current name of a member, which would get the old value; rename it in a migration")
    }
  }

  var overloadedCases: [Case] {
    cases.filter { item in cases.contains { $0.name == item.name && $0.signature != item.signature } }
  }

  private mutating func add(_ members: MemberBlockItemListSyntax, under condition: String?) {
    for member in members.map(\.decl) {
      if let variable = member.as(VariableDeclSyntax.self) {
        add(variable, under: condition)
      } else if let list = member.as(EnumCaseDeclSyntax.self) {
        if hasRawValues, let name = list.attributes.named("ArchiveKey")?.argument(nil) {
          report(name, "this case is stored as its raw value; change that instead")
        }
        for element in list.elements { add(element, attributes: list.attributes, under: condition) }
      } else if let function = member.as(FunctionDeclSyntax.self), condition == nil {
        add(function)
      } else if let conditional = member.as(IfConfigDeclSyntax.self) {
        add(conditional, under: condition)
      }
    }
  }

  /// Only the compiler knows which clause counts, so the generated code repeats the conditions.
  private mutating func add(_ conditional: IfConfigDeclSyntax, under outer: String?) {
    var earlier = outer.map { ["(\($0))"] } ?? []
    let before = usedKeys
    var after = before
    for clause in conditional.clauses {
      let own = clause.condition.map { ["(\($0.trimmed))"] } ?? []
      usedKeys = before
      if let members = clause.elements?.as(MemberBlockItemListSyntax.self) {
        add(members, under: (earlier + own).joined(separator: " && "))
      }
      after.formUnion(usedKeys)
      earlier += own.map { "!" + $0 }
    }
    usedKeys = after
  }

  private mutating func add(_ variable: VariableDeclSyntax, under condition: String?) {
    if variable.attributes.named("ArchiveAllowed") != nil, condition == nil {
      guard variable.modifiers.has(.static) else { return report(variable, "a list of allowed types must be static") }
      allowLists += variable.bindings.map(\.pattern.trimmedDescription)
    }
    if variable.modifiers.has(.override), variable.bindings.contains(where: \.isStored) { observesInherited = true }
    guard ![Keyword.static, .class, .override, .lazy].contains(where: variable.modifiers.has) else { return }
    let isConstant = variable.bindingSpecifier.text == "let"
    let bindings = Array(variable.bindings)
    for (position, binding) in bindings.enumerated() where binding.isStored {
      // In `var a, b: Int` the last type counts for both.
      let type =
        binding.initializer == nil
        ? bindings[position...].lazy.compactMap(\.typeAnnotation).first?.type : binding.typeAnnotation?.type
      let name = binding.pattern.trimmedDescription
      let hasDefault = binding.initializer != nil || (!isConstant && type?.isOptional == true)
      if binding.initializer?.value.isLiteral == false { hasOnlyLiteralDefaults = false }
      if variable.attributes.named("ArchiveIgnored") != nil {
        // A wrapper may have its default among its arguments, which only the compiler can tell.
        if !hasDefault, !variable.attributes.hasWrapper {
          report(binding, "'\(name)' is not archived, so it needs a default value")
        }
      } else if let part = Self.unarchivablePart(of: binding, type: type) {
        report(
          binding,
          "'\(name)' holds a \(part), which cannot be archived; use an @Archivable type, or mark it @ArchiveIgnored")
      } else if isConstant, let value = binding.initializer?.value {
        if !value.isLiteral { reportConstant(name, in: variable, at: binding) }
      } else {
        let isConditional = variable.modifiers.has(.weak) || variable.attributes.named("ArchiveConditional") != nil
        let isTracked =
          isObservable && binding.accessorBlock != nil && variable.attributes.named("ObservationIgnored") == nil
        if variable.attributes.availability.isDeprecated { hasDeprecatedMembers = true }
        for name in binding.pattern.identifiers {
          properties.append(
            Property(
              name: name, storage: isTracked ? "_" + name.filter { $0 != "`" } : name,
              isWrapped: variable.attributes.hasWrapper,
              names: names(name.filter { $0 != "`" }, attributes: variable.attributes, at: binding),
              hasDefault: hasDefault, isConstant: isConstant, isObserved: binding.accessorBlock != nil,
              hold: variable.modifiers.has(.unowned) ? "unowned" : isConditional ? "conditional" : "strong",
              condition: condition))
        }
      }
    }
  }

  private static func unarchivablePart(of binding: PatternBindingSyntax, type: TypeSyntax?) -> String? {
    // In `var (a, b) = (1, 2)` there is no tuple to store.
    guard binding.pattern.is(IdentifierPatternSyntax.self) else { return nil }
    let value = binding.initializer?.value
    let isTuple = value?.as(TupleExprSyntax.self)?.elements.count ?? 1 != 1
    return type?.unarchivablePart ?? (isTuple ? "tuple" : value?.is(ClosureExprSyntax.self) == true ? "closure" : nil)
  }

  private mutating func reportConstant(
    _ name: String, in variable: VariableDeclSyntax, at binding: PatternBindingSyntax
  ) {
    let message = """
      '\(name)' is a constant with an initial value, so it cannot be restored; make it a var, set it in an initialiser, \
      or mark it @ArchiveIgnored
      """
    let fix = FixIt.replace(
      message: MacroExpansionFixItMessage("make it a var"), oldNode: variable.bindingSpecifier,
      newNode: variable.bindingSpecifier.with(\.tokenKind, .keyword(.var)))
    problems.append(Diagnostic(node: binding, message: MacroExpansionErrorMessage(message), fixIt: fix))
  }

  private mutating func add(_ element: EnumCaseElementSyntax, attributes: AttributeListSyntax, under condition: String?)
  {
    let availability = attributes.availability
    guard !availability.isUnavailable else { return }
    if availability.isDeprecated { hasDeprecatedMembers = true }
    let payload = (element.parameterClause?.parameters ?? []).enumerated().map { position, parameter in
      if let part = parameter.type.unarchivablePart {
        report(parameter, "'\(element.name.text)' holds a \(part), which cannot be archived; use an @Archivable type")
      }
      let label = parameter.firstName.flatMap { $0.text == "_" ? nil : $0.plainName }
      return (
        label: label, key: label ?? "_\(position)", type: parameter.type.trimmedDescription,
        hasDefault: parameter.defaultValue != nil
      )
    }
    cases.append(
      Case(
        name: element.name.text, names: names(element.name.plainName, attributes: attributes, at: element),
        payload: payload, condition: condition, availability: availability.versions))
  }

  private mutating func add(_ function: FunctionDeclSyntax) {
    guard let from = function.attributes.named("ArchiveMigration")?.argument("from") else { return }
    let current = attribute.argument("version").map(\.integerValue) ?? 1
    if !function.modifiers.has(.static) {
      report(function.name, "a migration must be a static function")
    } else if migrations.contains(where: { $0.version == from.description }) {
      report(from, "another migration starts from this version")
    } else if let version = from.integerValue, let current, version < 1 || version >= current {
      report(
        from,
        "a migration starts from an earlier version, and this type is at version \(current); raise @Archivable(version:)"
      )
    } else {
      migrations.append((from.description, function.name.text))
    }
  }

  private mutating func names(_ own: String, attributes: AttributeListSyntax, at node: some SyntaxProtocol) -> String {
    let marker = attributes.named("ArchiveKey")
    let key = marker?.argument(nil).flatMap { $0.is(NilLiteralExprSyntax.self) ? nil : $0.description } ?? "\"\(own)\""
    if !usedKeys.insert(key).inserted {
      report(node, "'\(own)' has the same name in archives as another member; change it with @ArchiveKey")
    }
    if key.hasPrefix("\"AK.") { report(node, "keys that start with AK. are reserved") }
    let former = marker?.argument("formerNames")?.as(ArrayExprSyntax.self)?.elements.map(\.expression) ?? []
    formerKeys += former.filter { $0.trimmedDescription != key }
    return "[\(key)]" + (marker?.argument("formerNames").map { " + \($0)" } ?? "")
  }

  private mutating func report(_ node: some SyntaxProtocol, _ message: String) {
    problems.append(Diagnostic(node: node, message: MacroExpansionErrorMessage(message)))
  }
}
