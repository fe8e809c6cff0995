import SwiftDiagnostics
import SwiftSyntax
import SwiftSyntaxBuilder
import SwiftSyntaxMacros

enum ArchivableMacro: ModelMacro {
  static var addsSecureCoding: Bool { true }
}

/// The macro where there is an Objective-C runtime.
enum InteropArchivableMacro: ModelMacro {
  static var addsSecureCoding: Bool { false }
}

protocol ModelMacro: MemberMacro, ExtensionMacro {
  static var addsSecureCoding: Bool { get }
}

/// A class gets its members in its body. A struct or enum gets them in an extension, and keeps its own initialisers.
extension ModelMacro {
  static var formatMode: FormatMode { .auto }

  static func expansion(
    of node: AttributeSyntax, providingMembersOf declaration: some DeclGroupSyntax,
    conformingTo protocols: [TypeSyntax],
    in context: some MacroExpansionContext
  ) throws -> [DeclSyntax] {
    let model = Model(declaration, attribute: node)
    model.problems.forEach(context.diagnose)
    guard let declaration = declaration.as(ClassDeclSyntax.self) else { return [] }
    let members = ClassMembers(declaration, model: model, missing: protocols, mayConform: addsSecureCoding)
    return members.source.map { "\(raw: $0)" }
  }

  static func expansion(
    of node: AttributeSyntax, attachedTo declaration: some DeclGroupSyntax,
    providingExtensionsOf type: some TypeSyntaxProtocol,
    conformingTo protocols: [TypeSyntax], in context: some MacroExpansionContext
  ) throws -> [ExtensionDeclSyntax] {
    let model = Model(declaration, attribute: node)
    var conformances = protocols.map(\.simpleName).filter { $0 == "Archivable" }
    var body = ""
    let isMainActor = declaration.attributes.named("MainActor") != nil
    if let declaration = declaration.as(ClassDeclSyntax.self) {
      if ClassMembers(declaration, model: model, missing: protocols, mayConform: addsSecureCoding).addsSecureCoding {
        conformances.append("NSSecureCoding")
      }
      guard !conformances.isEmpty else { return [] }
    } else if declaration.is(StructDeclSyntax.self) || declaration.is(EnumDeclSyntax.self) {
      // Release 1.0 coded a value on any thread even where its module's default isolates it, so that stays.
      body = model.valueTypeMembers(checksIsolation: isMainActor || !model.migrations.isEmpty)
    } else {
      return []
    }
    let clause =
      conformances.isEmpty
      ? "" : ": " + conformances.map { isMainActor ? "@MainActor " + $0 : $0 }.joined(separator: ", ")
    // An extension takes its module's default isolation, whatever its type says. Nor can a value be left to take
    // its isolation from a protocol, since the conformance would not follow.
    let scopes: [any DeclGroupSyntax] =
      [declaration] + context.lexicalContext.compactMap { $0.asProtocol((any DeclGroupSyntax).self) }
    let mayInheritIsolation =
      !body.isEmpty && declaration.inheritsPlainly.contains(false) && model.hasOnlyLiteralDefaults
      && model.migrations.isEmpty && model.allowLists.isEmpty && !model.isEnum
    let isFree = !isMainActor && (mayInheritIsolation || scopes.contains { $0.modifiers.has(.nonisolated) })
    let head = "\(isFree ? "nonisolated " : "")extension \(type.trimmed)\(clause)"
    return [try ExtensionDeclSyntax("\(raw: head) {\n\(raw: body)\n}")]
  }
}

/// The macros that only tell `@Archivable` something.
enum MarkerMacro: PeerMacro {
  static func expansion(
    of node: AttributeSyntax, providingPeersOf declaration: some DeclSyntaxProtocol,
    in context: some MacroExpansionContext
  ) throws -> [DeclSyntax] {
    // @Observable copies a property's attributes to its hidden storage.
    if declaration.as(VariableDeclSyntax.self)?.attributes.named("ObservationIgnored") != nil { return [] }
    guard let type = context.lexicalContext.first?.asProtocol((any DeclGroupSyntax).self),
      type.attributes.named("Archivable") != nil
    else {
      throw MacroExpansionErrorMessage(
        "@\(node.attributeName.simpleName) works only in the body of an @Archivable type")
    }
    return []
  }
}
