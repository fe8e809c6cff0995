import SwiftSyntax

/// The combined condition of the `#if` blocks around a declaration.
///
/// A macro cannot tell whether the condition holds, so the generated code is wrapped in the same `#if`.
struct Condition {
  static let always = Condition(terms: [])

  private let terms: [String]

  var isAlways: Bool { terms.isEmpty }

  func and(_ more: [String]) -> Condition { Condition(terms: terms + more) }

  /// Wraps the statements `code` in an `#if`, so that they are compiled only if the condition holds.
  func guarding(_ code: String) -> String { isAlways ? code : "#if \(text)\n\(code)\n#endif" }

  /// The source of an expression of `type` that gives `value` if the condition holds, and `other` if not.
  ///
  /// `setup` has any declarations that `value` needs. Since neither those nor `#if` can be part of an expression, the
  /// result is then a closure that is called at once.
  func choosing(_ value: String, else other: String, as type: String, after setup: String = "") -> String {
    guard !isAlways || !setup.isEmpty else { return value }
    let body = setup + "return " + value
    return "{ () -> \(type) in\n\(isAlways ? body : "#if \(text)\n\(body)\n#else\nreturn \(other)\n#endif")\n}()"
  }

  private var text: String { terms.joined(separator: " && ") }
}

extension IfConfigDeclSyntax {
  /// Each clause with its full condition, which includes that no earlier clause applies. A missing `#else` counts as an
  /// empty clause.
  func alternatives(under outer: Condition) -> [(condition: Condition, content: IfConfigClauseSyntax.Elements?)] {
    var alternatives: [(Condition, IfConfigClauseSyntax.Elements?)] = []
    var noneSoFar = outer
    for clause in clauses {
      let own = clause.condition.map { ["(\($0.trimmed))"] } ?? []
      alternatives.append((noneSoFar.and(own), clause.elements))
      noneSoFar = noneSoFar.and(own.map { "!" + $0 })
    }
    return alternatives + (clauses.last?.condition == nil ? [] : [(noneSoFar, nil)])
  }
}

extension AttributeListSyntax {
  /// For each possible outcome of the `#if`s in this list, its condition and the attributes that then apply.
  func alternatives(under outer: Condition) -> [(condition: Condition, content: [AttributeSyntax])] {
    reduce([(outer, [])]) { alternatives, element in
      alternatives.flatMap { condition, earlier in
        guard let conditional = element.as(IfConfigDeclSyntax.self) else {
          return [(condition, earlier + [element.as(AttributeSyntax.self)].compactMap(\.self))]
        }
        return conditional.alternatives(under: condition).flatMap { condition, elements in
          (elements?.as(AttributeListSyntax.self) ?? []).alternatives(under: condition).map { ($0, earlier + $1) }
        }
      }
    }
  }

  /// The attributes that are not inside any `#if`.
  var unconditional: [AttributeSyntax] { compactMap { $0.as(AttributeSyntax.self) } }

  var inAnyClause: [AttributeSyntax] { alternatives(under: .always).flatMap(\.content) }
}
