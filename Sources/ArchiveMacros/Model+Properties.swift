import SwiftDiagnostics
import SwiftSyntax
import SwiftSyntaxBuilder
import SwiftSyntaxMacros

// Finding the stored properties of a class or struct.
extension Model {
  /// One archived property, with what is needed to generate the code that reads and writes it.
  struct Property {
    let name: String
    /// Whether `@Observable` has moved its value to a property with an underscore.
    let isTracked: Bool
    let wrapperCount: Int
    /// The source of an array with the property's key and then its former names.
    let names: String
    /// Whether the property's `@ArchiveKey` attribute is itself inside an `#if`.
    let hasConditionalKey: Bool
    let hasDefault: Bool
    /// Whether the property has no wrapper, and either no initial value or `nil`.
    let startsEmpty: Bool
    let isConstant: Bool
    /// Whether the property has `willSet` or `didSet`.
    let isObserved: Bool
    /// How the property refers to an object, as the name of a case: `strong`, `unowned`, or `conditional` for one that
    /// is `weak` or `@ArchiveConditional`.
    let hold: String
    let condition: Condition

    var isWrapped: Bool { wrapperCount > 0 }
    /// Whether the property has both a wrapper and observers. Assigning it then runs the observers even in an
    /// initialiser.
    var isWrappedAndObserved: Bool { isWrapped && isObserved }
    /// The property in which a wrapper or `@Observable` keeps the value.
    var backing: String { name.hasPrefix("`") ? "`_" + name.dropFirst() : "_" + name }
  }

  mutating func add(_ variable: VariableDeclSyntax, attributes: [AttributeSyntax], under condition: Condition) {
    if variable.modifiers.has(.override), variable.bindings.contains(where: \.isStored) { observesInherited = true }
    let isSkipped = [Keyword.static, .class, .override, .lazy].contains(where: variable.modifiers.has)
    guard !isSkipped, variable.bindings.contains(where: \.isStored) else {
      refuseMarkers(in: attributes, except: ["ArchiveIgnored"], on: "a property that is not archived")
      return
    }
    refuseMarkers(in: attributes, except: ["ArchiveKey", "ArchiveIgnored", "ArchiveConditional"], on: "a property")
    if attributes.wrapperCount > 0 { runsOwnCode = true }
    let bindings = Array(variable.bindings)
    for (position, binding) in bindings.enumerated() where binding.isStored {
      // In `var a, b: Int` the last type counts for both.
      let type =
        binding.initializer == nil
        ? bindings[position...].lazy.compactMap(\.typeAnnotation).first?.type : binding.typeAnnotation?.type
      if binding.initializer?.value.runsNoOwnCode == false { runsOwnCode = true }
      guard isArchived(binding, of: variable, type: type, attributes: attributes) else { continue }
      // Whether the type is `@Observable` matters only to a property that has observers.
      let outer = binding.accessorBlock == nil ? [] : typeAttributes
      add(alternatives: outer.alternatives(under: condition)) { model, outer, condition in
        let isTracked = outer.named("Observable") != nil && attributes.named("ObservationIgnored") == nil
        model.add(binding, of: variable, type: type, attributes: attributes, isTracked: isTracked, under: condition)
      }
    }
  }

  /// Whether a stored property is to be archived. If it cannot be, or is wrongly ignored, this also reports the error.
  private mutating func isArchived(
    _ binding: PatternBindingSyntax, of variable: VariableDeclSyntax, type: TypeSyntax?, attributes: [AttributeSyntax]
  ) -> Bool {
    let name = binding.pattern.trimmedDescription
    if attributes.named("ArchiveIgnored") != nil {
      let key = attributes.named("ArchiveKey")?.argument(nil).flatMap {
        $0.as(StringLiteralExprSyntax.self)?.trimmedDescription
      }
      ignoredNames += key.map { [$0] } ?? binding.pattern.identifiers.map(\.withoutBackticks.quoted)
      // Do not report a wrapped property: its default may be among the wrapper's arguments, which only the compiler
      // knows.
      if !variable.hasDefault(binding, type: type), attributes.wrapperCount == 0 {
        report(binding, "'\(name)' is not archived, so it needs a default value")
      }
    } else if let part = Self.unarchivablePart(of: binding, type: type) {
      report(
        binding,
        "'\(name)' holds a \(part), which cannot be archived; use an @Archivable type, or mark it @ArchiveIgnored",
        fixIt: Self.ignoring(variable))
    } else if variable.isConstant, let value = binding.initializer?.value {
      // A constant with a literal value is silently skipped, unless a marker attribute shows that it is meant to be
      // stored.
      if !value.isLiteral || !attributes.markers.isEmpty { reportConstant(name, in: variable, at: binding) }
    } else {
      return true
    }
    return false
  }

  private mutating func add(
    _ binding: PatternBindingSyntax, of variable: VariableDeclSyntax, type: TypeSyntax?, attributes: [AttributeSyntax],
    isTracked: Bool, under condition: Condition
  ) {
    let isConditional = variable.modifiers.has(.weak) || attributes.named("ArchiveConditional") != nil
    if attributes.availability.isDeprecated { hasDeprecatedMembers = true }
    for name in binding.pattern.identifiers {
      properties.append(
        Property(
          name: name, isTracked: isTracked, wrapperCount: attributes.wrapperCount,
          names: names(name.withoutBackticks, attributes: attributes, at: binding),
          hasConditionalKey: attributes.hasConditionalKey,
          hasDefault: variable.hasDefault(binding, type: type),
          startsEmpty: attributes.wrapperCount == 0
            && binding.initializer?.value.is(NilLiteralExprSyntax.self) != false,
          isConstant: variable.isConstant, isObserved: binding.accessorBlock != nil,
          hold: variable.modifiers.has(.unowned) ? "unowned" : isConditional ? "conditional" : "strong",
          condition: condition))
    }
  }

  private static func unarchivablePart(of binding: PatternBindingSyntax, type: TypeSyntax?) -> String? {
    // In `var (a, b) = (1, 2)` there is no tuple to store.
    guard binding.pattern.is(IdentifierPatternSyntax.self) else { return nil }
    let value = binding.initializer?.value
    let isTuple = value?.as(TupleExprSyntax.self)?.elements.count ?? 1 != 1
    return type?.unarchivablePart ?? (isTuple ? "tuple" : value?.is(ClosureExprSyntax.self) == true ? "closure" : nil)
  }

  /// A fix-it that adds `@ArchiveIgnored`, or nil for a declaration of several properties, which cannot have that
  /// attribute.
  private static func ignoring(_ variable: VariableDeclSyntax) -> FixIt? {
    guard variable.bindings.count == 1 else { return nil }
    let marked: DeclSyntax = "\(variable.leadingTrivia)@ArchiveIgnored \(variable.with(\.leadingTrivia, []))"
    return .replace(message: MacroExpansionFixItMessage("mark it @ArchiveIgnored"), oldNode: variable, newNode: marked)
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
    report(binding, message, fixIt: fix)
  }
}

extension VariableDeclSyntax {
  fileprivate var isConstant: Bool { bindingSpecifier.text == "let" }

  fileprivate func hasDefault(_ binding: PatternBindingSyntax, type: TypeSyntax?) -> Bool {
    binding.initializer != nil || (!isConstant && type?.isOptional == true)
  }
}
