/// The types that an archive names where another is declared: a protocol, `Any` or a superclass.
struct NamedTypes {
  private struct Place: Hashable {
    let declared: Int32
    let name: String
  }

  private var checked: Set<UInt64> = []
  private var plans: [Place: AnyPlan] = [:]

  /// Throws if the place has had another type of the same name, since a reader would take the two for one.
  mutating func add(_ actual: AnyPlan, for declared: AnyPlan, name: String) throws {
    guard checked.insert(SmallCache.key(declared.id, Int(actual.id))).inserted,
      let other = plans.updateValue(actual, forKey: Place(declared: declared.id, name: name))
    else { return }
    throw ArchiveError.namesakes([other, actual])
  }
}

extension EncodingSession {
  /// Call it before writing a value whose type the reader will have to pick.
  @inline(__always)
  func noteChoice(of actual: AnyPlan, for declared: AnyPlan) throws {
    let isNew = audit?.note(actual, where: declared)
    guard isNew != false, !actual.isFoundationValue else { return }
    try noteName(of: actual, for: declared)
  }

  private func noteName(of actual: AnyPlan, for declared: AnyPlan) throws {
    // A hand-written class says itself which classes it reads under each key.
    guard extras.coder?.isWriting != true, !actual.isNative, !actual.hasEmptyValue else { return }
    let name = try alias(for: actual.type) ?? actual.names.current
    if extras.namedTypes == nil { extras.namedTypes = NamedTypes() }
    try extras.namedTypes?.add(actual, for: declared, name: name)
    audit?.note(actual, named: name)
  }
}
