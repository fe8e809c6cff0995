import SwiftSyntax

// Finding the cases of an enum.
extension Model {
  /// One case of an enum, with what is needed to generate the code that reads and writes it.
  struct Case {
    /// One of a case's associated values. `label` is spelt as in the source, with any backticks.
    typealias Part = (label: String?, key: String, type: String, hasDefault: Bool)

    let name: String
    /// The source of an array with the case's stored name and then its former names.
    let names: String
    let payload: [Part]
    /// Whether the case is marked `@ArchiveFallback`, and so receives stored cases that the enum does not have.
    let isFallback: Bool
    let condition: Condition
    /// The arguments of the `#available` check that using the case needs, or nil if it needs none.
    let availability: String?

    /// The name and the payload's keys, which tell cases of the same name apart. Empty for a case without a payload.
    var signature: String {
      payload.isEmpty ? "" : ([name.withoutBackticks] + payload.map(\.key)).joined(separator: " ")
    }

    /// Whether the payload includes `Never`. The compiler would warn about generated code that builds or matches such a
    /// case.
    var isImpossible: Bool { payload.contains { $0.type == "Never" || $0.type == "Swift.Never" } }
  }

  /// The cases that share their name with another case, and differ from it in their payload's labels.
  var overloadedCases: [Case] {
    cases.filter { item in cases.contains { $0.name == item.name && $0.signature != item.signature } }
  }

  mutating func add(_ list: EnumCaseDeclSyntax, attributes: [AttributeSyntax], under condition: Condition) {
    refuseMarkers(in: attributes, except: ["ArchiveKey", "ArchiveFallback"], on: "an enum case")
    if hasRawValues, let name = attributes.named("ArchiveKey")?.argument(nil) {
      report(name, "this case is stored as its raw value; change that instead")
    }
    let availability = attributes.availability
    guard !availability.isUnavailable else { return }
    if availability.isDeprecated { hasDeprecatedMembers = true }
    let isFallback = attributes.named("ArchiveFallback") != nil
    for element in list.elements {
      if isFallback { checkFallback(element) }
      let own = element.name.text.withoutBackticks
      let earlierName = attributes.hasConditionalKey ? " + [\(own.quoted)]" : ""
      cases.append(
        Case(
          name: element.name.text, names: names(own, attributes: attributes, at: element) + earlierName,
          payload: payload(of: element), isFallback: isFallback, condition: condition,
          availability: availability.versions))
    }
  }

  private mutating func payload(of element: EnumCaseElementSyntax) -> [Case.Part] {
    (element.parameterClause?.parameters ?? []).enumerated().map { position, parameter in
      if let part = parameter.type.unarchivablePart {
        report(parameter, "'\(element.name.text)' holds a \(part), which cannot be archived; use an @Archivable type")
      }
      if parameter.defaultValue?.value.runsNoOwnCode == false { runsOwnCode = true }
      let label = parameter.firstName.flatMap { $0.text == "_" ? nil : $0.text }
      return (
        label: label, key: label?.withoutBackticks ?? "_\(position)", type: parameter.type.trimmedDescription,
        hasDefault: parameter.defaultValue != nil
      )
    }
  }

  private mutating func checkFallback(_ element: EnumCaseElementSyntax) {
    if element.parameterClause?.parameters.map(\.type.simpleName) != ["ArchivedValue"] {
      let remedy = hasRawValues ? ", so an enum with raw values cannot have one; use a RawRepresentable struct" : ""
      report(element, "a fallback case must hold one ArchivedValue, which keeps the stored case" + remedy)
    } else if !claim("fallback case") {
      report(element, "another case is the fallback")
    }
  }
}

extension EnumDeclSyntax {
  /// Whether the enum seems to have a raw type. In syntax that looks the same as a protocol, so this goes by well-known
  /// type names, or by a case with an explicit raw value.
  var hasRawValues: Bool {
    let first = inheritanceClause?.inheritedTypes.first?.type.simpleName ?? ""
    let elements = memberBlock.members.compactMap { $0.decl.as(EnumCaseDeclSyntax.self) }.flatMap(\.elements)
    return ["String", "Int", "UInt", "Double", "Float"].contains(String(first.prefix { !$0.isNumber }))
      || elements.contains { $0.rawValue != nil }
  }
}
