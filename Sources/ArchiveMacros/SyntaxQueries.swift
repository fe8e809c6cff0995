import SwiftSyntax

extension TypeSyntax {
  /// The name without its module.
  var simpleName: String { self.as(MemberTypeSyntax.self)?.name.text ?? trimmedDescription }

  /// The word "closure" or "tuple" if the type is or contains one, which cannot be archived. Otherwise nil.
  var unarchivablePart: String? {
    func search(_ node: Syntax) -> String? {
      if node.is(FunctionTypeSyntax.self) { return "closure" }
      if let tuple = node.as(TupleTypeSyntax.self), tuple.elements.count != 1 { return "tuple" }
      return node.children(viewMode: .sourceAccurate).lazy.compactMap(search).first
    }
    return search(Syntax(self))
  }

  var isOptional: Bool { self.is(OptionalTypeSyntax.self) || self.is(ImplicitlyUnwrappedOptionalTypeSyntax.self) }
}

extension [AttributeSyntax] {
  func named(_ name: String) -> AttributeSyntax? { first { $0.attributeName.simpleName == name } }

  var globalActor: AttributeSyntax? { first { $0.attributeName.simpleName.hasSuffix("Actor") } }

  /// The marker attributes, such as `@ArchiveKey`, which tell `@Archivable` how to treat a member.
  var markers: [AttributeSyntax] { filter { Self.markerNames.contains($0.attributeName.simpleName) } }

  /// Whether the `@ArchiveKey` attribute is inside an `#if`. Release 1.1 overlooked it there, so archives of that
  /// release have the member under its declared name.
  var hasConditionalKey: Bool { named("ArchiveKey")?.parent?.parent?.is(IfConfigClauseSyntax.self) == true }

  /// What the `@available` attributes say. `versions` has the arguments of the short form, such as `macOS 15, *`.
  var availability: (isDeprecated: Bool, isUnavailable: Bool, versions: String?) {
    let lists = compactMap { $0.arguments?.as(AvailabilityArgumentListSyntax.self) }
    let words = lists.map { $0.map(\.argument.trimmedDescription) }
    return (
      words.joined().contains { $0.hasPrefix("deprecated") },
      words.contains { $0.first == "*" && $0.contains("unavailable") },
      words.first { $0.count > 1 && $0.last == "*" }?.joined(separator: ", ")
    )
  }

  /// How many of the attributes may be property wrappers.
  var wrapperCount: Int {
    map(\.attributeName.simpleName).count {
      !$0.hasPrefix("_") && !Self.markerNames.contains($0) && !Self.languageNames.contains($0)
    }
  }

  private static var markerNames: Set<String> {
    ["ArchiveKey", "ArchiveIgnored", "ArchiveConditional", "ArchiveAllowed", "ArchiveMigration", "ArchiveFallback"]
  }

  private static var languageNames: Set<String> {
    [
      "available", "exclusivity", "nonobjc", "objc", "preconcurrency", "safe", "unsafe", "usableFromInline",
      "GKInspectable", "IBInspectable", "IBOutlet", "MainActor", "NSCopying", "NSManaged", "ObservationIgnored",
    ]
  }
}

extension AttributeSyntax {
  func argument(_ label: String?) -> ExprSyntax? {
    arguments?.as(LabeledExprListSyntax.self)?.first { $0.label?.text == label }?.expression.trimmed
  }
}

extension DeclModifierListSyntax {
  func has(_ keyword: Keyword) -> Bool { contains { $0.name.tokenKind == .keyword(keyword) } }
}

extension String {
  var withoutBackticks: String { filter { $0 != "`" } }

  /// An identifier as a string literal. Only quotes need escaping: an identifier in backticks can contain those, but no
  /// backslash.
  var quoted: String { "\"" + map { $0 == "\"" ? "\\\"" : String($0) }.joined() + "\"" }
}

extension ExprSyntax {
  var integerValue: Int? { self.as(IntegerLiteralExprSyntax.self).flatMap { Int($0.literal.text) } }

  /// Whether the expression consists only of literals, and so has the same value in every run.
  var isLiteral: Bool {
    switch self.as(ExprSyntaxEnum.self) {
    case .integerLiteralExpr, .floatLiteralExpr, .booleanLiteralExpr, .nilLiteralExpr: true
    case .stringLiteralExpr(let text): text.segments.allSatisfy { $0.is(StringSegmentSyntax.self) }
    case .prefixOperatorExpr(let signed): signed.expression.isLiteral
    case .arrayExpr(let array): array.elements.allSatisfy(\.expression.isLiteral)
    case .dictionaryExpr(let table):
      table.content.as(DictionaryElementListSyntax.self)?.allSatisfy { $0.key.isLiteral && $0.value.isLiteral } ?? true
    default: false
    }
  }

  /// Whether evaluating the expression is certain to call nothing that the model's module declares.
  var runsNoOwnCode: Bool {
    isLiteral || ["UUID()", "Date()", "Data()", "UnknownFields()"].contains(trimmedDescription)
  }
}

extension PatternSyntax {
  var identifiers: [String] {
    self.as(TuplePatternSyntax.self)?.elements.flatMap(\.pattern.identifiers)
      ?? (self.is(WildcardPatternSyntax.self) ? [] : [trimmedDescription])
  }
}

extension DeclGroupSyntax {
  private static var commonProtocols: Set<String> {
    ["Equatable", "Hashable", "Comparable", "Identifiable", "Codable", "Sendable", "CustomStringConvertible"]
  }

  /// For each inherited type, whether it is a well-known protocol, and so brings no superclass and no isolation.
  var inheritsPlainly: [Bool] {
    inheritanceClause?.inheritedTypes.map { Self.commonProtocols.contains($0.type.simpleName) } ?? []
  }
}

extension PatternBindingSyntax {
  var isStored: Bool {
    switch accessorBlock?.accessors {
    case nil: true
    case .getter: false
    case .accessors(let accessors): accessors.allSatisfy { ["willSet", "didSet"].contains($0.accessorSpecifier.text) }
    @unknown default: false
    }
  }
}
