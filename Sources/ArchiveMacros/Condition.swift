import SwiftSyntax

/// The `#if` that a declaration stands under. Only the compiler knows whether it holds, so the generated code repeats it.
struct Condition {
  static let always = Condition(terms: [])

  private let terms: [String]

  var isAlways: Bool { terms.isEmpty }

  func and(_ more: [String]) -> Condition { Condition(terms: terms + more) }

  /// Statements that are compiled only if the condition holds.
  func guarding(_ code: String) -> String { isAlways ? code : "#if \(text)\n\(code)\n#endif" }

  /// An expression that depends on the condition, or that needs a declaration before it.
  func choosing(_ value: String, else other: String, as type: String, after setup: String = "") -> String {
    guard !isAlways || !setup.isEmpty else { return value }
    let body = setup + "return " + value
    return "{ () -> \(type) in\n\(isAlways ? body : "#if \(text)\n\(body)\n#else\nreturn \(other)\n#endif")\n}()"
  }

  private var text: String { terms.joined(separator: " && ") }
}

extension IfConfigDeclSyntax {
  /// Each clause with the whole of its condition. A missing `#else` counts as an empty one.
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
  /// The attributes that count, for each way in which the `#if`s among them can turn out.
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

  /// The attributes that stand under no `#if`.
  var unconditional: [AttributeSyntax] { compactMap { $0.as(AttributeSyntax.self) } }

  var inAnyClause: [AttributeSyntax] { alternatives(under: .always).flatMap(\.content) }
}
