/// Finds out which of the values that are being saved is which of those that were loaded.
///
/// A value is recognised by its `id`, by being unchanged, by its key, by a field that sets it apart in its list, or by
/// its place there. Where unknown fields could belong to a value that none of these finds, it throws.
struct OutlineMatcher {
  typealias Part = ValueOutline.Part

  /// The pairs of which the loaded value has something to hand on.
  private(set) var pairs: [(loaded: ValueOutline, saved: ValueOutline)] = []
  /// The pairs of parts of which the loaded one is of a special family.
  private(set) var specialParts: [(family: FoundationClass.Family, saved: Part, holder: ValueOutline)] = []
  /// Loaded values with unknown fields in them that have left their places.
  private var vanished: [ValueOutline] = []
  private var appeared: [ValueOutline] = []
  private var pending: [(loaded: ValueOutline, saved: ValueOutline, keepsForms: Bool)] = []
  private var matched: Set<Int32> = []

  /// Matches an object or a root with what has become of it, and all that is in them.
  mutating func match(_ loaded: ValueOutline, with saved: ValueOutline, keepsForms: Bool) throws {
    pending.append((loaded, saved, keepsForms))
    while let (loaded, saved, keepsForms) = pending.popLast() {
      guard matched.insert(saved.index).inserted else { continue }
      if !loaded.unknownFields.isEmpty { pairs.append((loaded, saved)) }
      var pairing = PartPairing(loaded: loaded.parts, saved: saved.parts)
      if loaded.isList { try pairing.pairMembers(areOrdered: saved.shape == .array) } else { pairing.pairFields() }
      for (old, new) in pairing.pairs { follow(old, new, in: saved, keepsForms: keepsForms) }
      for part in pairing.remainingLoaded { noteVanished(part.outline) }
      appeared += pairing.remainingSaved.compactMap(\.outline)
    }
  }

  /// Looks for the values that have left their places among those that are new in theirs, and in `elsewhere`.
  mutating func findMovedValues(elsewhere: () throws -> [ValueOutline]) throws {
    guard !vanished.isEmpty else { return }
    var byIdentifier: [[Int]: [ValueOutline]] = [:]
    var byDigest: [[Int]: [ValueOutline]] = [:]
    for value in try unmatched(in: appeared + elsewhere()).reversed() where !value.isList {
      byDigest[[value.kind, value.digest], default: []].append(value)
      if let identifier = value.identifier { byIdentifier[[value.kind, identifier], default: []].append(value) }
    }
    var lost: [ValueOutline] = []
    var seen: Set<ObjectIdentifier> = []
    while let value = vanished.popLast() {
      guard seen.insert(ObjectIdentifier(value)).inserted else { continue }
      let found =
        value.identifier.map { takeUnmatched(from: &byIdentifier[[value.kind, $0], default: []]) }
        ?? takeUnmatched(from: &byDigest[[value.kind, value.digest], default: []])
      if let found, !value.isList {
        try match(value, with: found, keepsForms: false)
      } else {
        // A value with an `id` that is nowhere has been removed.
        if !value.unknownFields.isEmpty, value.identifier == nil { lost.append(value) }
        for part in value.parts { noteVanished(part.outline) }
      }
    }
    // A new value with a field of the same name in the same type could be one of those, edited and moved.
    let newFields = Set(unmatched(in: appeared).flatMap { value in value.parts.map { [value.kind, $0.key] } })
    if let value = lost.first(where: { value in value.parts.contains { newFields.contains([value.kind, $0.key]) } }) {
      throw ArchiveError.cannotPlace(value)
    }
  }

  private mutating func follow(_ loaded: Part, _ saved: Part, in holder: ValueOutline, keepsForms: Bool) {
    if keepsForms, let family = loaded.form.specialFamily { specialParts.append((family, saved, holder)) }
    guard let old = loaded.outline, let new = saved.outline, old.isList == new.isList,
      old.kind == new.kind || old.unknownFields.isEmpty
    else {
      noteVanished(loaded.outline)
      if let new = saved.outline { appeared.append(new) }
      return
    }
    if old.digest == new.digest, old.unknownDigest == nil, !(keepsForms && old.holdsSpecialForms) {
      matched.insert(new.index)
    } else {
      pending.append((old, new, keepsForms))
    }
  }

  private mutating func noteVanished(_ value: ValueOutline?) {
    if let value, value.unknownDigest != nil { vanished.append(value) }
  }

  private func takeUnmatched(from candidates: inout [ValueOutline]) -> ValueOutline? {
    while let candidate = candidates.popLast() {
      if !matched.contains(candidate.index) { return candidate }
    }
    return nil
  }

  /// These values and all that is in them, as far as they have no match.
  private func unmatched(in values: [ValueOutline]) -> [ValueOutline] {
    var found: [ValueOutline] = []
    var seen: Set<Int32> = []
    var rest = Array(values.reversed())
    while let value = rest.popLast() {
      guard !matched.contains(value.index), seen.insert(value.index).inserted else { continue }
      found.append(value)
      rest += value.parts.reversed().compactMap(\.outline)
    }
    return found
  }
}

extension ArchiveError {
  static func cannotPlace(_ value: ValueOutline) -> ArchiveError {
    let keys = value.unknownFields.keys.filter { !StoredNames.isBookkeeping($0) }.prefix(3).map { $0.prefix(60) }
    return ArchiveError(
      .tooNew,
      "a stored value has fields that this program does not know\(keys.isEmpty ? "" : " (\(keys.joined(separator: ", ")))"), "
        + "and it cannot be told which of the changed values they belong to",
      remedy: """
        Give the struct a property named id, or one of type UnknownFields. If they are of properties that were removed, \
        raise its version.
        """)
  }
}
