/// Detects two types with the same stored name being written where one protocol, superclass or `Any` is declared.
struct NamedTypes {
  private struct Place: Hashable {
    let declared: Int32
    let name: String
  }

  private var checked: Set<UInt64> = []
  private var plans: [Place: AnyPlan] = [:]

  /// Records that `actual` is written under `name` where `declared` is expected. Throws if another type has been
  /// written for `declared` under the same name, since a reader could not tell the two apart.
  mutating func add(_ actual: AnyPlan, for declared: AnyPlan, name: String) throws {
    guard checked.insert(SmallCache.key(declared.id, Int(actual.id))).inserted else { return }
    let other = plans.updateValue(actual, forKey: Place(declared: declared.id, name: name))
    if let other { throw ArchiveError.namesakes([other, actual]) }
  }
}

extension EncodingSession {
  /// Records that a value of type `actual` is written where `declared` is expected, so that a reader must pick its type
  /// by name. Call it before writing the value. It throws if another type with the same stored name has been written
  /// for `declared`.
  @inline(__always)
  func noteChoice(of actual: AnyPlan, for declared: AnyPlan) throws {
    let isNew = audit?.note(actual, where: declared)
    guard isNew != false, !actual.isFoundationValue else { return }
    try noteName(of: actual, for: declared)
  }

  private func noteName(of actual: AnyPlan, for declared: AnyPlan) throws {
    // A hand-written class lists the classes that it reads under each key, so equal names need not clash inside its
    // `encode(with:)`.
    guard extras.coder?.isWriting != true, !actual.isNative, !actual.hasEmptyValue else { return }
    let name = try alias(for: actual.type) ?? actual.names.current
    if extras.namedTypes == nil { extras.namedTypes = NamedTypes() }
    try extras.namedTypes?.add(actual, for: declared, name: name)
    audit?.note(actual, named: name)
  }
}
