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
  }

  struct Case {
    let name: String
    let names: String
    let payload: [(label: String?, key: String, type: String, hasDefault: Bool)]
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
  private let isObservable: Bool
  private var usedKeys: Set<String> = []
  private var formerKeys: [ExprSyntax] = []

  init(_ declaration: some DeclGroupSyntax, attribute: AttributeSyntax) {
    self.attribute = attribute
    isEnum = declaration.is(EnumDeclSyntax.self)
    isObservable = declaration.attributes.named("Observable") != nil
    guard isEnum || declaration.is(ClassDeclSyntax.self) || declaration.is(StructDeclSyntax.self) else {
      report(attribute, "@Archivable works on classes, structs and enums")
      return
    }
    if let isolation = declaration.attributes.named("MainActor") {
      report(isolation, "an @Archivable type is decoded on any thread, so it cannot be @MainActor")
    }
    let firstInherited = declaration.inheritanceClause?.inheritedTypes.first?.type.simpleName ?? ""
    let hasRawValues = ["String", "Int", "UInt"].contains(String(firstInherited.prefix { !$0.isNumber }))
    for member in declaration.memberBlock.members.map(\.decl) {
      if let variable = member.as(VariableDeclSyntax.self) {
        add(variable)
      } else if let list = member.as(EnumCaseDeclSyntax.self) {
        if hasRawValues, let name = list.attributes.named("ArchiveKey")?.argument(nil) {
          report(name, "this case is stored as its raw value; change that instead")
        }
        for element in list.elements { add(element, attributes: list.attributes) }
      } else if let function = member.as(FunctionDeclSyntax.self) {
        add(function)
      } else if let conditional = member.as(IfConfigDeclSyntax.self) {
        check(conditional)
      }
    }
    if isEnum, cases.isEmpty { report(attribute, "an enum without cases has no value to archive") }
    if let version = attribute.argument("version"), version.integerValue ?? 1 < 1 {
      report(version, "versions start at 1")
    } else if isEnum, hasRawValues, let version = attribute.argument("version"), version.integerValue != 1 {
      report(version, "an enum that is stored as its raw value has no version; migrate in the type that holds it")
    }
    for name in formerKeys where usedKeys.contains(name.trimmedDescription) {
      report(name, "this is also the current name of a member, which would get the old value; rename it in a migration")
    }
  }

  private mutating func add(_ variable: VariableDeclSyntax) {
    if variable.attributes.named("ArchiveAllowed") != nil {
      guard variable.modifiers.has(.static) else { return report(variable, "a list of allowed types must be static") }
      allowLists += variable.bindings.map(\.pattern.trimmedDescription)
    }
    if variable.modifiers.has(.override), variable.bindings.contains(where: \.isStored) { observesInherited = true }
    guard !variable.modifiers.has(.static), !variable.modifiers.has(.class), !variable.modifiers.has(.override) else {
      return
    }
    let isConstant = variable.bindingSpecifier.text == "let"
    let bindings = Array(variable.bindings)
    for (position, binding) in bindings.enumerated() where binding.isStored {
      // In `var a, b: Int` the last type counts for both.
      let type =
        binding.initializer == nil
        ? bindings[position...].lazy.compactMap(\.typeAnnotation).first?.type : binding.typeAnnotation?.type
      let name = binding.pattern.trimmedDescription
      let hasDefault = binding.initializer != nil || (!isConstant && type?.isOptional == true)
      if variable.attributes.named("ArchiveIgnored") != nil {
        // A wrapper may have its default among its arguments, which only the compiler can tell.
        if !hasDefault, !variable.attributes.hasWrapper {
          report(binding, "'\(name)' is not archived, so it needs a default value")
        }
      } else if let problem = Self.problem(with: binding, of: variable, type: type) {
        report(binding, "'\(name)' \(problem), or mark it @ArchiveIgnored")
      } else {
        let isConditional = variable.modifiers.has(.weak) || variable.attributes.named("ArchiveConditional") != nil
        let isTracked =
          isObservable && binding.accessorBlock != nil && variable.attributes.named("ObservationIgnored") == nil
        properties.append(
          Property(
            name: name, storage: isTracked ? "_" + name.filter { $0 != "`" } : name,
            isWrapped: variable.attributes.hasWrapper,
            names: names(name.filter { $0 != "`" }, attributes: variable.attributes, at: binding),
            hasDefault: hasDefault, isConstant: isConstant, isObserved: binding.accessorBlock != nil,
            hold: variable.modifiers.has(.unowned) ? "unowned" : isConditional ? "conditional" : "strong"))
      }
    }
  }

  private static func problem(with binding: PatternBindingSyntax, of variable: VariableDeclSyntax, type: TypeSyntax?)
    -> String?
  {
    let value = binding.initializer?.value
    let isTuple = value?.as(TupleExprSyntax.self)?.elements.count ?? 1 != 1
    if !binding.pattern.is(IdentifierPatternSyntax.self) {
      return "declares several properties at once; declare each by itself"
    }
    if variable.modifiers.has(.lazy) { return "is lazy, so archiving would compute it; make it a plain property" }
    if let part = type?.unarchivablePart
      ?? (isTuple ? "tuple" : value?.is(ClosureExprSyntax.self) == true ? "closure" : nil)
    {
      return "holds a \(part), which cannot be archived; use an @Archivable type"
    }
    if variable.bindingSpecifier.text == "let", value != nil {
      return "is a constant with an initial value, so it cannot be restored; make it a var, set it in an initialiser"
    }
    return nil
  }

  private mutating func add(_ element: EnumCaseElementSyntax, attributes: AttributeListSyntax) {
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
        payload: payload))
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

  private mutating func check(_ conditional: IfConfigDeclSyntax) {
    for member in conditional.clauses.flatMap({ $0.elements?.as(MemberBlockItemListSyntax.self) ?? [] }).map(\.decl) {
      if let nested = member.as(IfConfigDeclSyntax.self) { check(nested) }
      let variable = member.as(VariableDeclSyntax.self)
      let isStored = variable.map {
        !$0.modifiers.has(.static) && $0.attributes.named("ArchiveIgnored") == nil
          && $0.bindings.contains(where: \.isStored)
      }
      if isStored == true || member.is(EnumCaseDeclSyntax.self) {
        report(
          member,
          "a member under #if would make archives differ between builds; move it out, or mark it @ArchiveIgnored")
      }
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
