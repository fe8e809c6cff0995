/// Finds out which of the values that are being saved is which of those that were loaded.
///
/// A value is recognised by its `id`, by being unchanged, by its key, by a field that sets it apart in its list, or by
/// its place there. Where unknown fields could belong to a value that none of these finds, it throws.
struct OutlineMatcher {
  typealias Part = ValueOutline.Part
  private typealias Candidate = (loaded: ValueOutline, saved: ValueOutline, keepsForms: Bool)

  /// The pairs of which the loaded value has unknown fields.
  private(set) var pairs: [(loaded: ValueOutline, saved: ValueOutline)] = []
  /// The members of collections that were loaded as objects of a special family.
  private(set) var specialParts: [(family: FoundationClass.Family, saved: Part, holder: ValueOutline)] = []
  /// The values with unknown fields that are gone. Those that went before an earlier save can be given here.
  var removed: [ValueOutline] = []
  private var pending: [Candidate] = []
  /// Changed values that have only their place in common. The loaded one may yet be found elsewhere.
  private var guesses: [(candidate: Candidate, hasKey: Bool)] = []
  /// The signs of the saved values that have been taken for changed ones in that way.
  private var guessedSigns: Set<[Int]> = []
  private var acceptedGuesses: [Candidate] = []
  /// Loaded values with unknown fields in them that have left their places.
  private var vanished: [ValueOutline] = []
  private var appeared: [ValueOutline] = []
  /// The saved values that a loaded one could have become, by their signs.
  private var newcomers: [[Int]: ArraySlice<ValueOutline>] = [:]
  private var matched: Set<Int32> = []

  /// Says that an object or a root has become `saved`.
  mutating func add(_ loaded: ValueOutline, savedAs saved: ValueOutline, keepsForms: Bool) {
    pending.append((loaded, saved, keepsForms))
  }

  /// Matches all that is in those. A value that is not found there is looked for in `elsewhere`.
  mutating func run(elsewhere: () throws -> [ValueOutline]) throws {
    try matchInPlace()
    // They come back if their removal is undone.
    var earlier: Set<ObjectIdentifier> = []
    for value in exchange(&removed, with: []) where earlier.insert(ObjectIdentifier(value)).inserted {
      // A new value can be given the `id` of a removed one.
      let isUnchanged = newcomers[value.sign]?.first?.digest == value.digest
      let isBack = try isUnchanged && find(value)
      if !isBack { removed.append(value) }
    }
    let earlierCount = removed.count
    var seen: Set<ObjectIdentifier> = []
    if !vanished.isEmpty { offer(try elsewhere()) }
    while let value = vanished.popLast() {
      guard seen.insert(ObjectIdentifier(value)).inserted else { continue }
      let hasMoved = try find(value)
      guard !hasMoved else { continue }
      if !value.unknownFields.isEmpty { removed.append(value) }
      for part in value.parts { noteVanished(part.outline) }
    }
    // If a value's `id` is nowhere, it has certainly been removed.
    try checkForDoubts(lost: removed.dropFirst(earlierCount).filter { $0.identifier == nil })
  }

  /// Matches a value with a newcomer that is like it. Returns whether there was one.
  private mutating func find(_ value: ValueOutline) throws -> Bool {
    guard let found = takeNewcomer(like: value) else { return false }
    pending.append((value, found, false))
    try matchInPlace()
    return true
  }

  private mutating func matchInPlace() throws {
    while !pending.isEmpty || !guesses.isEmpty {
      while let candidate = pending.popLast() { try match(candidate) }
      for (guess, hasKey) in exchange(&guesses, with: []) {
        if let found = takeNewcomer(like: guess.loaded) {
          // Under a key, an edit of one field explains this as well as a move does.
          if hasKey, found !== guess.saved, !guess.loaded.differsMuch(from: guess.saved) {
            throw ArchiveError.cannotPlace(guess.loaded)
          }
          try match((guess.loaded, found, false))
          noteAppeared(guess.saved)
        } else if matched.contains(guess.saved.index) {
          noteVanished(guess.loaded)
        } else {
          acceptedGuesses.append(guess)
          guessedSigns.insert(guess.saved.sign)
          try match(guess)
        }
      }
    }
  }

  private mutating func match(_ candidate: Candidate) throws {
    let (loaded, saved, keepsForms) = candidate
    guard matched.insert(saved.index).inserted else { return }
    if !loaded.unknownFields.isEmpty { pairs.append((loaded, saved)) }
    var pairing = PartPairing(loaded: loaded.parts, saved: saved.parts)
    if loaded.isList { try pairing.pairMembers(areOrdered: saved.shape == .array) } else { pairing.pairFields() }
    for (old, new, isGuess) in pairing.pairs {
      if keepsForms, saved.shape != .object, let family = old.form.specialFamily {
        specialParts.append((family, new, saved))
      }
      follow(old.outline, new.outline, isGuess: isGuess, hasKey: !loaded.isList, keepsForms: keepsForms)
    }
    for part in pairing.remainingLoaded { noteVanished(part.outline) }
    for part in pairing.remainingSaved { noteAppeared(part.outline) }
  }

  private mutating func follow(
    _ loaded: ValueOutline?, _ saved: ValueOutline?, isGuess: Bool, hasKey: Bool, keepsForms: Bool
  ) {
    guard let loaded, let saved, loaded.isList == saved.isList,
      loaded.kind == saved.kind || loaded.unknownFields.isEmpty
    else {
      noteVanished(loaded)
      return noteAppeared(saved)
    }
    if isGuess, !loaded.unknownFields.isEmpty {
      guesses.append(((loaded, saved, keepsForms), hasKey))
      newcomers[saved.sign, default: []].append(saved)
    } else if loaded.digest != saved.digest || loaded.unknownDigest != nil || keepsForms && loaded.holdsSpecialForms {
      if isGuess, !saved.isList { guessedSigns.insert(saved.sign) }
      pending.append((loaded, saved, keepsForms))
    } else {
      matched.insert(saved.index)
    }
  }

  private mutating func noteVanished(_ value: ValueOutline?) {
    if let value, value.unknownDigest != nil { vanished.append(value) }
  }

  private mutating func noteAppeared(_ value: ValueOutline?) {
    guard let value else { return }
    appeared += offer([value])
  }

  /// Makes these values and all that is in them newcomers, as far as they have no match, and returns those.
  @discardableResult
  private mutating func offer(_ values: [ValueOutline]) -> [ValueOutline] {
    var offered: [ValueOutline] = []
    var seen: Set<Int32> = []
    var rest = Array(values.reversed())
    while let value = rest.popLast() {
      guard !matched.contains(value.index), seen.insert(value.index).inserted else { continue }
      if !value.isList {
        newcomers[value.sign, default: []].append(value)
        offered.append(value)
      }
      rest += value.parts.reversed().compactMap(\.outline)
    }
    return offered
  }

  private mutating func takeNewcomer(like value: ValueOutline) -> ValueOutline? {
    while !value.isList, let candidate = newcomers[value.sign]?.popFirst() {
      if !matched.contains(candidate.index) { return candidate }
    }
    return nil
  }

  /// A value that is new could be a loaded one that was both edited and moved.
  private func checkForDoubts(lost: [ValueOutline]) throws {
    // A value can have been moved over another, which looks like an edit of that one.
    if let value = (lost + acceptedGuesses.map(\.loaded)).first(where: { guessedSigns.contains($0.sign) }) {
      throw ArchiveError.cannotPlace(value)
    }
    let unmatched = appeared.filter { !matched.contains($0.index) }
    guard !unmatched.isEmpty else { return }
    let keys = Set(unmatched.flatMap { value in value.parts.map { [value.kind, $0.key] } })
    for value in lost where value.parts.contains(where: { keys.contains([value.kind, $0.key]) }) {
      // Keys that the type writes itself are only unread, not unknown.
      if value.unknownFields.keys.allSatisfy({ keys.contains([value.kind, ValueOutline.digest(ofText: $0)]) }) {
        continue
      }
      throw ArchiveError.cannotPlace(value)
    }
    // A value that has a successor in its place is in doubt only if a new one has a field that the successor lacks.
    let fields = Set(unmatched.flatMap(\.fields))
    for (loaded, saved, _) in acceptedGuesses
    where !Set(loaded.fields).subtracting(saved.fields).isDisjoint(with: fields) {
      throw ArchiveError.cannotPlace(loaded)
    }
  }
}

extension ValueOutline {
  /// What shows that two values in different places are the same one.
  fileprivate var sign: [Int] { [kind, identifier ?? digest] }

  /// Whether more than one field has changed.
  func differsMuch(from other: ValueOutline) -> Bool { Set(fields).subtracting(other.fields).count > 1 }

  fileprivate var fields: [[Int]] { parts.filter { !$0.form.isNil }.map { [kind, $0.key, $0.digest] } }
}

extension ArchiveError {
  static func cannotPlace(_ value: ValueOutline) -> ArchiveError {
    let keys = value.unknownFields.keys.filter { !StoredNames.isBookkeeping($0) }.prefix(3).map { $0.prefix(60) }
    return ArchiveError(
      .tooNew,
      "a stored value has fields that this program does not know\(keys.isEmpty ? "" : " (\(keys.joined(separator: ", ")))"), "
        + "and it cannot be told which of the changed values they belong to",
      remedy: """
        Give the struct a property named id, or make one change at a time. If the fields are of removed properties, raise \
        the struct's version, or for a Codable one keep them among its CodingKeys.
        """)
  }
}
