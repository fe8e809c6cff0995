import SwiftDiagnostics
import SwiftSyntax
import SwiftSyntaxBuilder
import SwiftSyntaxMacros

/// Implements `@Archivable` on platforms without an Objective-C runtime, where it also adds `NSSecureCoding` to
/// classes.
enum ArchivableMacro: ModelMacro {
  static var addsSecureCoding: Bool { true }
}

/// Implements `@Archivable` on platforms with an Objective-C runtime, where it does not add that conformance.
enum InteropArchivableMacro: ModelMacro {
  static var addsSecureCoding: Bool { false }
}

/// The expansion that both implementations of `@Archivable` share.
///
/// ``Model`` analyses the declaration and generates most of the code, and ``ClassMembers`` adds what classes need.
protocol ModelMacro: MemberMacro, ExtensionMacro {
  static var addsSecureCoding: Bool { get }
}

/// Generated members go into the type's body. The exception is a struct's initialiser, which goes into an extension so
/// that the struct keeps its memberwise initialiser.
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
      // Use a separate extension from the conformance, or the initialiser would take the isolation of the protocol's
      // requirement.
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

/// Implements the "marker" attributes, such as `@ArchiveKey`, which generate nothing and are only read by
/// `@Archivable`.
///
/// It merely checks that they are used inside an `@Archivable` type.
enum MarkerMacro: PeerMacro {
  static func expansion(
    of node: AttributeSyntax, providingPeersOf declaration: some DeclSyntaxProtocol,
    in context: some MacroExpansionContext
  ) throws -> [DeclSyntax] {
    // Skip the check for the hidden storage that @Observable generates, to which it copies a property's attributes.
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
