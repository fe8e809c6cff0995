/// The versions of the `@Archivable` types in a model, by their names. They show when a migration has been added.
package struct ModelVersions: Sendable {
  /// Those that follow from the model's declaration. That of the model itself is under the empty name.
  package let declared: [String: Int]
  private let declaredTypes: Set<ObjectIdentifier>
  private let plans: [AnyPlan]

  package init(of type: Any.Type) {
    plans = PlanCache.planForInspection(for: type).closure
    let levels = plans.compactMap(\.layout).flatMap(\.levels)
    declaredTypes = Set(levels.map { ObjectIdentifier($0.type) })
    declared = Self.versions(of: levels) { $0.type == type ? "" : $0.names.current }
      .merging(["": 1], uniquingKeysWith: max)
  }

  /// Those that the declaration does not show: of the unarchiver's allowed types, and of what `decodeSamples` meets.
  ///
  /// Samples are asked for only if the model has a part that decodes itself, such as a `Codable` one.
  package func undeclared(with unarchiver: Unarchiver, decodeSamples: (Unarchiver) -> Void) -> [String: Int] {
    let reachable = reachablePlans(allowing: unarchiver.listedTypes)
    let met = LayoutLog()
    var noting = unarchiver
    noting.layoutLog = met
    if reachable.contains(where: \.hidesInstances) { decodeSamples(noting) }

    let layouts = reachable.compactMap(\.layout) + met.layouts
    let levels = layouts.flatMap(\.levels).filter { !declaredTypes.contains(ObjectIdentifier($0.type)) }
    return Self.versions(of: levels, named: \.names.current)
  }

  /// The declared plans, and those of the allowed types that can stand somewhere among them or in each other.
  private func reachablePlans(allowing types: [Any.Type]) -> [AnyPlan] {
    var reachable = plans
    var unplaced = types.map(PlanCache.planForInspection)
    func hasPlace(for allowed: AnyPlan) -> Bool { reachable.contains { $0.hidesInstances || $0.admits(allowed) } }
    while let position = unplaced.firstIndex(where: hasPlace) { reachable += unplaced.remove(at: position).closure }
    return reachable
  }

  /// Types that share a name are told apart by their rank, as in `Info` and `Info#2`, with the highest version first.
  private static func versions(of levels: [_ArchiveSchema.Level], named name: (_ArchiveSchema.Level) -> String)
    -> [String: Int]
  {
    var seen = Set<ObjectIdentifier>()
    let distinct = levels.filter { seen.insert(ObjectIdentifier($0.type)).inserted }
    var versions: [String: Int] = [:]
    for (name, namesakes) in Dictionary(grouping: distinct, by: name) {
      for (rank, version) in zip(1..., namesakes.map(\.version).sorted(by: >)) {
        versions[rank == 1 ? name : "\(name)#\(rank)"] = version
      }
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
