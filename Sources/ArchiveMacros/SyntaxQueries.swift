import SwiftSyntax

extension TypeSyntax {
  /// The name without its module.
  var simpleName: String { self.as(MemberTypeSyntax.self)?.name.text ?? trimmedDescription }

  /// "closure" or "tuple", if the type is or holds one.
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

extension AttributeListSyntax {
  func named(_ name: String) -> AttributeSyntax? {
    lazy.compactMap { $0.as(AttributeSyntax.self) }.first { $0.attributeName.simpleName == name }
  }

  /// Whether any attribute may be a property wrapper.
  var hasWrapper: Bool {
    let markers = ["ArchiveKey", "ArchiveIgnored", "ArchiveConditional", "ObservationIgnored"]
    return compactMap { $0.as(AttributeSyntax.self)?.attributeName.simpleName }.contains {
      $0.first?.isUppercase == true && !markers.contains($0)
    }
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

extension TokenSyntax {
  /// The identifier without backticks.
  var plainName: String { text.filter { $0 != "`" } }
}

extension ExprSyntax {
  var integerValue: Int? { self.as(IntegerLiteralExprSyntax.self).flatMap { Int($0.literal.text) } }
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
