/// The versions of the `@Archivable` types in a model, by their names. They show when a migration has been added.
package struct ModelVersions: Sendable {
  /// Those that follow from the model's declaration. That of the model itself is under the empty name.
  package let declared: [String: Int]
  private let plans: [AnyPlan]

  package init(of type: Any.Type) {
    plans = PlanCache.planOnAnyThread(for: type).closure
    let levels = plans.compactMap(\.layout).flatMap(\.levels)
    declared = Self.versions(of: levels) { $0.type == type ? "" : $0.names.current }
      .merging(["": 1], uniquingKeysWith: max)
  }

  /// Those that the declaration does not show: of the unarchiver's allowed types, and of what `decodeSamples` meets.
  ///
  /// Samples are asked for only if the model has a part that decodes itself, such as a `Codable` one.
  package func undeclared(with unarchiver: Unarchiver, decodeSamples: (Unarchiver) -> Void) -> [String: Int] {
    let hasOpaquePart = plans.contains(where: \.hidesInstances)
    let allowed = (unarchiver.allowedTypes + unarchiver.aliases.values).map(PlanCache.planOnAnyThread)
      .filter { allowed in hasOpaquePart || plans.contains { $0.admits(allowed) } }
    let met = LayoutLog()
    var noting = unarchiver
    noting.layoutLog = met
    if hasOpaquePart { decodeSamples(noting) }

    let declaredTypes = Set(plans.compactMap(\.layout).flatMap(\.levels).map { ObjectIdentifier($0.type) })
    let layouts = allowed.flatMap(\.closure).compactMap(\.layout) + met.layouts
    let levels = layouts.flatMap(\.levels).filter { !declaredTypes.contains(ObjectIdentifier($0.type)) }
    return Self.versions(of: levels, named: \.names.current)
  }

  /// Types of one name count their migrations together, so that a new one shows in whichever it is.
  private static func versions(of levels: [_ArchiveSchema.Level], named name: (_ArchiveSchema.Level) -> String)
    -> [String: Int]
  {
    var seen = Set<ObjectIdentifier>()
    var versions: [String: Int] = [:]
    for level in levels where seen.insert(ObjectIdentifier(level.type)).inserted {
      versions[name(level), default: 1] &+= level.version &- 1
    }
    return versions
  }
}

/// The layouts of the records that an unarchiver has read. `@unchecked Sendable` is safe because a lock guards them.
final class LayoutLog: @unchecked Sendable {
  private let lock = NSLock()
  private var known: [ObjectIdentifier: RecordLayout] = [:]

  var layouts: [RecordLayout] { lock.withLock { Array(known.values) } }

  func add(_ layout: RecordLayout) { lock.withLock { known[ObjectIdentifier(layout)] = layout } }
}
