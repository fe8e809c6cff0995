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

/// A type gets its members in its body, except that a struct's initialiser stands in an extension.
extension ModelMacro {
  static var formatMode: FormatMode { .auto }

  static func expansion(
    of node: AttributeSyntax, providingMembersOf declaration: some DeclGroupSyntax,
    conformingTo protocols: [TypeSyntax],
    in context: some MacroExpansionContext
  ) throws -> [DeclSyntax] {
    let model = Model(declaration, attribute: node)
    model.problems.forEach(context.diagnose)
    if declaration.is(StructDeclSyntax.self) || model.isEnum { return model.valueTypeMembers.map { "\(raw: $0)" } }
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
    var conformances = protocols.map(\.simpleName).contains("Archivable") ? ["nonisolated Archivable"] : []
    var extensions: [String] = []
    if let declaration = declaration.as(ClassDeclSyntax.self) {
      let members = ClassMembers(declaration, model: model, missing: protocols, mayConform: addsSecureCoding)
      if members.addsSecureCoding { conformances.append(members.secureCodingConformance) }
    } else if declaration.is(StructDeclSyntax.self) {
      // Apart from the conformance, or the initialiser would take the isolation of the protocol's requirement.
      extensions.append("extension \(type.trimmed) {\n\(model.structInitialiser)\n}")
    } else if !model.isEnum {
      return []
    }
    if !conformances.isEmpty {
      extensions.append("extension \(type.trimmed): \(conformances.joined(separator: ", ")) {}")
    }
    return try extensions.map { try ExtensionDeclSyntax("\(raw: $0)") }
  }
}

/// The macros that only tell `@Archivable` something.
enum MarkerMacro: PeerMacro {
  static func expansion(
    of node: AttributeSyntax, providingPeersOf declaration: some DeclSyntaxProtocol,
    in context: some MacroExpansionContext
  ) throws -> [DeclSyntax] {
    // @Observable copies a property's attributes to its hidden storage.
    if declaration.as(VariableDeclSyntax.self)?.attributes.unconditional.named("ObservationIgnored") != nil {
      return []
    }
    guard let type = context.lexicalContext.first?.asProtocol((any DeclGroupSyntax).self),
      type.attributes.inAnyClause.named("Archivable") != nil
    else {
      throw MacroExpansionErrorMessage(
        "@\(node.attributeName.simpleName) works only in the body of an @Archivable type")
    }
    return []
  }
}
