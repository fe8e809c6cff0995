/// What the testing module needs to know about a type and the `@Archivable` types in it.
package struct ModelOutline {
  package let name: String
  private let layouts: [RecordLayout]
  private let ownType: Any.Type

  package init(_ type: Any.Type) {
    let plan = PlanCache.plan(forErased: type)
    (name, layouts, ownType) = (plan.names.current, plan.closure.compactMap(\.layout), type)
  }

  /// The type's own version, and then those of its parts that are past their first, as in `2-Address3`.
  package var version: String {
    let levels = layouts.flatMap(\.levels)
    let parts = levels.filter { $0.type != ownType && $0.version > 1 }.map {
      "\($0.names.current.prefix { $0 != "<" })\($0.version)"
    }
    return (["\(levels.first { $0.type == ownType }?.version ?? 1)"] + Set(parts).sorted()).joined(separator: "-")
  }

  /// Whether decoding passes over this key of a stored object.
  package func ignores(_ storedKey: String, ofClass className: String) -> Bool {
    let key = StoredNames.unescaped(storedKey)
    let readers = layouts.filter { $0.levels.last?.names.fit(of: className) != nil }
    return !readers.isEmpty && !StoredNames.isBookkeeping(key)
      && !readers.contains { $0.keys.contains { $0.name == key } }
  }
}
