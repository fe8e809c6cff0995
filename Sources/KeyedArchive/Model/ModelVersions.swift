/// The versions of the `@Archivable` types in a model, by type name. A change in them shows that a migration was added.
package struct ModelVersions: Sendable {
  /// The versions of the types that the model's declaration refers to. The model's own version is under the empty name.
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

  /// Returns the versions of the types that the declaration does not show: the unarchiver's allowed types, and any that
  /// are decoded during `decodeSamples`.
  ///
  /// `decodeSamples` is called only if the model has a part that decodes itself, such as a `Codable` one.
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

  /// Returns the plans of the declared types, plus those of each allowed type that could be decoded somewhere in the
  /// model, directly or inside another allowed type.
  private func reachablePlans(allowing types: [Any.Type]) -> [AnyPlan] {
    var reachable = plans
    var unplaced = types.map(PlanCache.planForInspection)
    func hasPlace(for allowed: AnyPlan) -> Bool { reachable.contains { $0.hidesInstances || $0.admits(allowed) } }
    while let position = unplaced.firstIndex(where: hasPlace) { reachable += unplaced.remove(at: position).closure }
    return reachable
  }

  /// Maps type names to versions. Types with the same name are numbered from the highest version down, as in `Info` and
  /// `Info#2`.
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

/// Collects the `RecordLayout` of each `@Archivable` type that an unarchiver reads. `@unchecked Sendable` is safe
/// because `lock` guards `known`.
final class LayoutLog: @unchecked Sendable {
  private let lock = NSLock()
  private var known: [ObjectIdentifier: RecordLayout] = [:]

  var layouts: [RecordLayout] { lock.withLock { Array(known.values) } }

  func add(_ layout: RecordLayout) { lock.withLock { known[ObjectIdentifier(layout)] = layout } }
}
