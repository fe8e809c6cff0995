/// Works out which saved value corresponds to which loaded one, so that each gets its own unknown fields back.
///
/// Structs have no identity. So a value is recognised by its `id`, by being unchanged, by its key, by a field that is
/// unique in its list, or by its position there. ``PartPairing`` does that within one container, and this type also
/// finds values that moved between containers. It throws `tooNew` if it cannot tell where unknown fields belong.
struct OutlineMatcher {
  typealias Part = ValueOutline.Part
  private typealias Candidate = (loaded: ValueOutline, saved: ValueOutline, keepsForms: Bool)

  /// The result: the matched pairs whose loaded value has unknown fields.
  private(set) var pairs: [(loaded: ValueOutline, saved: ValueOutline)] = []
  /// The members of saved collections that were loaded as `NSNull` or a mutable class, for ``FormRestorer``.
  private(set) var specialParts: [(family: FoundationClass.Family, saved: Part, holder: ValueOutline)] = []
  /// The loaded values with unknown fields that no longer exist. Before `run`, add the values that earlier saves found
  /// removed.
  var removed: [ValueOutline] = []
  private var pending: [Candidate] = []
  /// Changed values that have only their key or position in common. The loaded value may yet be found elsewhere.
  private var guesses: [(candidate: Candidate, hasKey: Bool)] = []
  /// The `signature` of each saved value that was accepted as an edit only because of its key or position.
  private var guessedSignatures: Set<[Int]> = []
  private var acceptedGuesses: [Candidate] = []
  /// The loaded values that contain unknown fields and have no match in their own container.
  private var vanished: [ValueOutline] = []
  /// The saved values that have no match in their own container, with the objects and dictionaries inside them.
  private var appeared: [ValueOutline] = []
  /// The saved values that a loaded one may have moved to, grouped by their `signature`.
  private var newcomers: [[Int]: ArraySlice<ValueOutline>] = [:]
  /// The plist indexes of the saved values that have been matched.
  private var matched: Set<Int32> = []

  /// Adds a pair that is known to match: an object or root as it was loaded, and as it is being saved.
  mutating func add(_ loaded: ValueOutline, savedAs saved: ValueOutline, keepsForms: Bool) {
    pending.append((loaded, saved, keepsForms))
  }

  /// Matches everything inside the pairs from `add`. A loaded value that is not found in its own pair is looked for in
  /// the values that `elsewhere` returns. Throws `tooNew` if it is unclear where unknown fields belong.
  mutating func run(elsewhere: () throws -> [ValueOutline]) throws {
    try matchInPlace()
    // A value that was removed before an earlier save comes back if that removal is undone.
    var earlier: Set<ObjectIdentifier> = []
    for value in exchange(&removed, with: []) where earlier.insert(ObjectIdentifier(value)).inserted {
      // Require it to be unchanged, since a new value can be given the `id` of a removed one.
      let isUnchanged = newcomers[value.signature]?.first?.digest == value.digest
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
    // A value whose `id` appears nowhere has certainly been removed, so only those without an `id` can be in doubt.
    try checkForDoubts(lost: removed.dropFirst(earlierCount).filter { $0.identifier == nil })
  }

  /// Matches a loaded value with an unmatched saved one that has the same `signature`. Returns whether there was one.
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
          // The value seems to have moved, but an edit of one field under its old key would look just the same.
          if hasKey, found !== guess.saved, !guess.loaded.differsMuch(from: guess.saved) {
            throw ArchiveError.cannotPlace(guess.loaded)
          }
          try match((guess.loaded, found, false))
          noteAppeared(guess.saved)
        } else if matched.contains(guess.saved.index) {
          noteVanished(guess.loaded)
        } else {
          acceptedGuesses.append(guess)
          guessedSignatures.insert(guess.saved.signature)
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

  /// Continues with the values of two paired parts: queues them for matching, or as a guess, or treats them as
  /// unrelated if they are of different kinds.
  private mutating func follow(
    _ loaded: ValueOutline?, _ saved: ValueOutline?, isGuess: Bool, hasKey: Bool, keepsForms: Bool
  ) {
    guard let loaded, let saved, loaded.isList == saved.isList,
      loaded.kind == saved.kind || loaded.unknownFields.isEmpty
    else {
      noteVanished(loaded)
      noteAppeared(saved)
      return
    }
    if isGuess, !loaded.unknownFields.isEmpty {
      guesses.append(((loaded, saved, keepsForms), hasKey))
      newcomers[saved.signature, default: []].append(saved)
    } else if loaded.digest != saved.digest || loaded.unknownDigest != nil || keepsForms && loaded.holdsSpecialForms {
      if isGuess, !saved.isList { guessedSignatures.insert(saved.signature) }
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

  /// Adds the objects and dictionaries among these values, at any depth, to `newcomers`, except those already matched.
  /// Returns the ones added.
  @discardableResult
  private mutating func offer(_ values: [ValueOutline]) -> [ValueOutline] {
    var offered: [ValueOutline] = []
    var seen: Set<Int32> = []
    var rest = Array(values.reversed())
    while let value = rest.popLast() {
      guard !matched.contains(value.index), seen.insert(value.index).inserted else { continue }
      if !value.isList {
        newcomers[value.signature, default: []].append(value)
        offered.append(value)
      }
      rest += value.parts.reversed().compactMap(\.outline)
    }
    return offered
  }

  private mutating func takeNewcomer(like value: ValueOutline) -> ValueOutline? {
    while !value.isList, let candidate = newcomers[value.signature]?.popFirst() {
      if !matched.contains(candidate.index) { return candidate }
    }
    return nil
  }

  /// Throws if unknown fields could end up on the wrong value or be lost, as when a value that looks new could be a
  /// loaded one that was both edited and moved.
  private func checkForDoubts(lost: [ValueOutline]) throws {
    // A value may have been moved into another's place, which looks like an edit of the other.
    if let value = (lost + acceptedGuesses.map(\.loaded)).first(where: { guessedSignatures.contains($0.signature) }) {
      throw ArchiveError.cannotPlace(value)
    }
    let unmatched = appeared.filter { !matched.contains($0.index) }
    guard !unmatched.isEmpty else { return }
    let keys = Set(unmatched.flatMap { value in value.parts.map { [value.kind, $0.key] } })
    for value in lost where value.parts.contains(where: { keys.contains([value.kind, $0.key]) }) {
      // If the type itself writes all these keys, they were only left unread, and no unknown data is lost.
      if value.unknownFields.keys.allSatisfy({ keys.contains([value.kind, ValueOutline.digest(ofText: $0)]) }) {
        continue
      }
      throw ArchiveError.cannotPlace(value)
    }
    // A value that was matched by a guess is in doubt only if a new value has one of its old fields which the guessed
    // match lacks.
    let fields = Set(unmatched.flatMap(\.fields))
    for (loaded, saved, _) in acceptedGuesses
    where !Set(loaded.fields).subtracting(saved.fields).isDisjoint(with: fields) {
      throw ArchiveError.cannotPlace(loaded)
    }
  }
}

extension ValueOutline {
  /// What identifies a value that has moved: its kind, with its `id` or else its whole content.
  fileprivate var signature: [Int] { [kind, identifier ?? digest] }

  /// Whether more than one of this value's fields is changed or missing in `other`.
  func differsMuch(from other: ValueOutline) -> Bool { Set(fields).subtracting(other.fields).count > 1 }

  fileprivate var fields: [[Int]] { parts.filter { !$0.form.isNil }.map { [kind, $0.key, $0.digest] } }
}

extension ArchiveError {
  /// The error for a save that cannot tell which value the unknown fields of `value` belong to.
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
