/// A summary of a model type and the `@Archivable` types in it, for `ModelHistory` in the testing module.
package struct ModelOutline {
  package let name: String
  package let dormantProblems: [String]
  private let layouts: [RecordLayout]
  private let ownType: Any.Type

  package init(_ type: Any.Type) {
    let plan = PlanCache.plan(forErased: type)
    name = plan.names.current
    layouts = plan.closure.compactMap(\.layout)
    ownType = type
    dormantProblems = plan.closure.flatMap(\.dormantProblems)
  }

  /// A label for the model's version: the type's own, followed by each nested type whose version is above 1, as in
  /// `2-Address3`.
  package var version: String {
    let levels = layouts.flatMap(\.levels)
    let parts = levels.filter { $0.type != ownType && $0.version > 1 }.map {
      "\($0.names.current.prefix { $0 != "<" })\($0.version)"
    }
    return (["\(levels.first { $0.type == ownType }?.version ?? 1)"] + Set(parts).sorted()).joined(separator: "-")
  }

  /// Whether the model reads objects of the class `className`, but has no property for `storedKey`.
  package func ignores(_ storedKey: String, ofClass className: String) -> Bool {
    let key = StoredNames.unescaped(storedKey)
    let readers = layouts.filter { $0.levels.last?.names.fit(of: className) != nil }
    return !readers.isEmpty && !StoredNames.isBookkeeping(key)
      && !readers.contains { $0.keys.contains { $0.name == key } }
  }
}

extension AnyPlan {
  /// A message for each property whose type cannot be archived, but which causes no error while it is nil or empty, or
  /// while its enum case is not in use.
  ///
  /// Such a model is reported and not refused, because a program that never fills the property works.
  var dormantProblems: [String] {
    func culprit(in plan: AnyPlan) -> AnyPlan? {
      plan.isArchivable ? (plan.hasEmptyValue ? plan.children.lazy.compactMap(culprit).first : nil) : plan
    }
    guard let layout else { return [] }
    return (0..<layout.fields.count).map { layout.fields[$0] }.compactMap { field in
      guard !field.holdsUnknownFields, layout.isEnum || field.plan.isArchivable, let culprit = culprit(in: field.plan)
      else { return nil }
      return "saving \(type) will fail once \(field.key) holds a value: \(culprit.unsupported)"
    }
  }
}
