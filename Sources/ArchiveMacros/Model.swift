import SwiftDiagnostics
import SwiftSyntax
import SwiftSyntaxMacros

/// The analysis of an `@Archivable` declaration: its properties or cases, its migrations, and the errors to report.
///
/// The extensions in the files named `…Source.swift` turn it into code.
struct Model {
  let attribute: AttributeSyntax
  let typeAttributes: AttributeListSyntax
  let isEnum: Bool
  let hasRawValues: Bool
  var properties: [Property] = []
  /// The keys of the `@ArchiveIgnored` properties, as string literals.
  var ignoredNames: [String] = []
  var cases: [Case] = []
  private(set) var migrations: [(version: String, function: String, condition: Condition)] = []
  /// The static properties marked `@ArchiveAllowed`, which list further types that may be decoded.
  ///
  /// Such a list cannot be an argument of the macro, since naming a subclass there would be a circular reference.
  private(set) var allowLists: [(name: String, condition: Condition)] = []
  private(set) var problems: [Diagnostic] = []
  /// Whether the class overrides an inherited property to add `willSet` or `didSet`.
  var observesInherited = false
  var hasDeprecatedMembers = false
  /// Whether creating or decoding a value can run code that the model supplies, such as a default value, a property
  /// wrapper or a migration. That code may be isolated to the main actor.
  var runsOwnCode = false
  /// The keys and migrations of earlier members, for finding duplicates. It leaves out those in other branches of an
  /// `#if` than the member that is being added.
  private var usedNames: Set<String> = []
  private var formerKeys: [ExprSyntax] = []

  init(_ declaration: some DeclGroupSyntax, attribute: AttributeSyntax) {
    self.attribute = attribute
    typeAttributes = declaration.attributes
    isEnum = declaration.is(EnumDeclSyntax.self)
    hasRawValues = declaration.as(EnumDeclSyntax.self)?.hasRawValues ?? false
    guard isEnum || declaration.is(ClassDeclSyntax.self) || declaration.is(StructDeclSyntax.self) else {
      report(attribute, "@Archivable works on classes, structs and enums")
      return
    }
    if let actor = typeAttributes.inAnyClause.globalActor, actor.attributeName.simpleName != "MainActor" {
      report(actor, "an @Archivable type can be isolated to the main actor, and to no other")
    }
    let parameters = declaration.asProtocol((any WithGenericParametersSyntax).self)?.genericParameterClause?.parameters
    if let pack = parameters?.first(where: { $0.specifier?.text == "each" }) {
      report(pack, "an @Archivable type cannot have a parameter pack, since key paths into it fail; make it Codable")
    }
    add(declaration.memberBlock.members, under: .always)
    if overloadedCases.count(where: \.payload.isEmpty) > 1 {
      report(attribute, "only one case without a payload can share its name with another case")
    }
    if let version = attribute.argument("version"), version.integerValue ?? 1 < 1 {
      report(version, "versions start at 1")
    } else if hasRawValues, let version = attribute.argument("version"), version.integerValue != 1 {
      report(version, "an enum that is stored as its raw value has no version; migrate in the type that holds it")
    }
    for name in formerKeys where usedNames.contains(name.trimmedDescription) {
      report(name, "this is also the current name of a member, which would get the old value; rename it in a migration")
    }
  }

  /// Adds the content of each branch of an `#if`. The branches exclude each other, so each may use the same names.
  mutating func add<Content>(
    alternatives: [(condition: Condition, content: Content)], _ add: (inout Model, Content, Condition) -> Void
  ) {
    let before = usedNames
    var after = before
    for (condition, content) in alternatives {
      usedNames = before
      add(&self, content, condition)
      after.formUnion(usedNames)
    }
    usedNames = after
  }

  /// Returns the source of an array with a member's key and then its former names, and reports a key that is not
  /// allowed.
  mutating func names(_ own: String, attributes: [AttributeSyntax], at node: some SyntaxProtocol) -> String {
    let marker = attributes.named("ArchiveKey")
    let key = marker?.argument(nil).flatMap { $0.is(NilLiteralExprSyntax.self) ? nil : $0.description } ?? own.quoted
    let isUnique = claim(key)
    if !isUnique {
      report(node, "'\(own)' has the same name in archives as another member; change it with @ArchiveKey")
    }
    if key.hasPrefix("\"AK.") { report(node, "keys that start with AK. are reserved") }
    let former = marker?.argument("formerNames")?.as(ArrayExprSyntax.self)?.elements.map(\.expression) ?? []
    formerKeys += former.filter { $0.trimmedDescription != key }
    return "[\(key)]" + (marker?.argument("formerNames").map { " + \($0)" } ?? "")
  }

  /// Records `name` as used. Returns false if another member already uses it.
  mutating func claim(_ name: String) -> Bool { usedNames.insert(name).inserted }

  /// Reports each marker attribute other than `allowed`, since it would have no effect on this kind of member.
  mutating func refuseMarkers(in attributes: [AttributeSyntax], except allowed: [String] = [], on member: String) {
    for marker in attributes.markers where !allowed.contains(marker.attributeName.simpleName) {
      let removal = FixIt(
        message: MacroExpansionFixItMessage("remove the attribute"),
        changes: [.replace(oldNode: Syntax(marker), newNode: Syntax(AttributeListSyntax()))])
      report(marker, "@\(marker.attributeName.simpleName) has no effect on \(member)", fixIt: removal)
    }
  }

  mutating func report(_ node: some SyntaxProtocol, _ message: String, fixIt: FixIt? = nil) {
    // An attribute's argument has been trimmed, which detaches it from the source, so it has no file or line to show.
    let node = node.root.is(ExprSyntax.self) ? Syntax(attribute) : Syntax(node)
    // Skip duplicates: a member whose attributes are under an `#if` is analysed once for each branch.
    guard !problems.contains(where: { $0.node.id == node.id && $0.message == message }) else { return }
    problems.append(
      Diagnostic(node: node, message: MacroExpansionErrorMessage(message), fixIts: fixIt.map { [$0] } ?? []))
  }

  private mutating func add(_ members: MemberBlockItemListSyntax, under condition: Condition) {
    for member in members.map(\.decl) {
      if let conditional = member.as(IfConfigDeclSyntax.self) {
        add(alternatives: conditional.alternatives(under: condition)) { model, elements, condition in
          if let members = elements?.as(MemberBlockItemListSyntax.self) { model.add(members, under: condition) }
        }
      } else if let attributes = member.asProtocol((any WithAttributesSyntax).self)?.attributes {
        add(alternatives: attributes.alternatives(under: condition)) { $0.add(member, attributes: $1, under: $2) }
      }
    }
  }

  private mutating func add(_ member: DeclSyntax, attributes: [AttributeSyntax], under condition: Condition) {
    if let variable = member.as(VariableDeclSyntax.self), attributes.named("ArchiveAllowed") != nil {
      guard variable.modifiers.has(.static) else {
        report(variable, "a list of allowed types must be static")
        return
      }
      allowLists += variable.bindings.map { ($0.pattern.trimmedDescription, condition) }
    } else if let variable = member.as(VariableDeclSyntax.self) {
      add(variable, attributes: attributes, under: condition)
    } else if let list = member.as(EnumCaseDeclSyntax.self) {
      add(list, attributes: attributes, under: condition)
    } else if let function = member.as(FunctionDeclSyntax.self) {
      refuseMarkers(in: attributes, except: ["ArchiveMigration"], on: "a function")
      guard let version = attributes.named("ArchiveMigration")?.argument("from") else { return }
      add(migration: function, from: version, under: condition)
    } else {
      refuseMarkers(in: attributes, on: "this kind of declaration")
    }
  }

  private mutating func add(migration function: FunctionDeclSyntax, from: ExprSyntax, under condition: Condition) {
    let current = attribute.argument("version").map(\.integerValue) ?? 1
    if !function.modifiers.has(.static) {
      report(function.name, "a migration must be a static function")
    } else if !claim("migration from \(from)") {
      report(function.name, "another migration starts from this version")
    } else if let version = from.integerValue, let current, version < 1 || version >= current {
      report(
        function.name,
        "a migration starts from an earlier version, and this type is at version \(current); raise @Archivable(version:)"
      )
    } else {
      migrations.append((from.description, function.name.text, condition))
      runsOwnCode = true
    }
  }
}
