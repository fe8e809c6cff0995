/// Pairs the fields or members (each a `ValueOutline.Part`) of one loaded container with those of its saved version,
/// for ``OutlineMatcher``. It uses the strongest evidence first, and then weaker evidence for the parts that are left.
struct PartPairing {
  typealias Part = ValueOutline.Part

  private let loaded: [Part]
  private let saved: [Part]
  /// The position in `saved` of the part that each element of `loaded` is paired with, or nil if it is unpaired.
  private var partners: [Int?]
  private var isTaken: [Bool]
  private var guessed: Set<Int> = []
  /// The loaded parts that share a unique field with some saved part. They are never paired by position alone.
  private var disputed: Set<Int> = []

  init(loaded: [Part], saved: [Part]) {
    self.loaded = loaded
    self.saved = saved
    partners = Array(repeating: nil, count: loaded.count)
    isTaken = Array(repeating: false, count: saved.count)
  }

  /// The pairs found. A pair is a guess if its only evidence is its key or its position.
  var pairs: [(loaded: Part, saved: Part, isGuess: Bool)] {
    loaded.indices.compactMap { old in partners[old].map { (loaded[old], saved[$0], guessed.contains(old)) } }
  }

  var remainingLoaded: [Part] { freeLoaded.map { loaded[$0] } }
  var remainingSaved: [Part] { freeSaved.map { saved[$0] } }

  /// Pairs the fields of an object or dictionary: unchanged ones first, then by `id`, then by key.
  mutating func pairFields() {
    pair { ValueOutline.digest($0.key, $0.digest) }
    pairByIdentifier()
    guessed = Set(freeLoaded)
    pair { $0.outline?.identifier == nil ? $0.key : nil }
  }

  /// Pairs the members of a list: unchanged ones first, then by `id`, by unique fields, and by position. Throws
  /// `tooNew` as `checkLookalikes` describes.
  mutating func pairMembers(areOrdered: Bool) throws {
    if loaded.count == saved.count, areOrdered {
      for position in loaded.indices where loaded[position].digest == saved[position].digest {
        link(position, position)
      }
    }
    let unchanged = partners
    pair(by: \.digest)
    try checkLookalikes(except: unchanged)
    pairByIdentifier()
    pairByDistinctFields()
    guessed = Set(freeLoaded)
    pairByPlace(areOrdered: areOrdered)
  }

  private var freeLoaded: [Int] { loaded.indices.filter { partners[$0] == nil } }
  private var freeSaved: [Int] { saved.indices.filter { !isTaken[$0] } }

  private mutating func link(_ old: Int, _ new: Int) {
    partners[old] = new
    isTaken[new] = true
  }

  /// Pairs, in order, the unpaired parts for which `signature` gives equal results. A part for which it gives nil is
  /// skipped.
  private mutating func pair(by signature: (Part) -> Int?) {
    var candidates: [Int: [Int]] = [:]
    for new in freeSaved.reversed() {
      if let signature = signature(saved[new]) { candidates[signature, default: []].append(new) }
    }
    guard !candidates.isEmpty else { return }
    for old in freeLoaded {
      if let new = signature(loaded[old]).flatMap({ candidates[$0]?.popLast() }) { link(old, new) }
    }
  }

  private mutating func pairByIdentifier() {
    pair { part in part.outline?.identifier.map { ValueOutline.digest(part.outline?.kind ?? 0, $0) } }
  }

  /// Throws if only some of several equal members are left and their unknown fields differ, since nothing shows which
  /// ones were removed.
  private func checkLookalikes(except unchanged: [Int?]) throws {
    let groups = Dictionary(grouping: loaded.indices.filter { unchanged[$0] == nil }) { loaded[$0].digest }
    for group in groups.values where group.contains(where: { partners[$0] == nil }) && partners[group[0]] != nil {
      let values = group.compactMap { loaded[$0].outline }
      guard Set(values.map(\.unknownDigest)).count > 1, let value = values.first(where: { $0.unknownDigest != nil })
      else { continue }
      throw ArchiveError.cannotPlace(value)
    }
  }

  /// Pairs members by field values that no other member of the list has. If a member's unique fields point to different
  /// saved members, more than half of them must agree.
  private mutating func pairByDistinctFields() {
    let free = freeLoaded.filter { loaded[$0].outline?.identifier == nil }
    guard !free.isEmpty, !freeSaved.isEmpty else { return }
    let new = Self.ownersOfFields(in: saved)
    var votes: [Int: [Int: Int]] = [:]
    for case (let field, let owner?) in Self.ownersOfFields(in: loaded) where partners[owner] == nil {
      guard case let candidate?? = new[field], !isTaken[candidate] else { continue }
      votes[owner, default: [:]][candidate, default: 0] += 1
    }
    var claims: [Int: [Int]] = [:]
    for owner in free {
      guard let counts = votes[owner] else { continue }
      disputed.insert(owner)
      let total = counts.values.reduce(0, +)
      if let winner = counts.first(where: { 2 * $0.value > total })?.key { claims[winner, default: []].append(owner) }
    }
    for (candidate, owners) in claims where owners.count == 1 { link(owners[0], candidate) }
  }

  /// Returns, for each hash of a key and its value, the position of the only member that has it, or nil if several do.
  ///
  /// Booleans and numbers often pass from one member to another, as a selection or a sort position does. So Booleans
  /// never count, and numbers count only for a member that has no other fields.
  private static func ownersOfFields(in members: [Part]) -> [Int: Int?] {
    var owners: [Int: Int?] = [:]
    for (position, member) in members.enumerated() where member.outline?.isList == false {
      let fields = member.outline?.parts.filter { !$0.form.isNil && $0.form.kind != .flag } ?? []
      let others = fields.filter { $0.form.kind != .number }
      for field in others.isEmpty ? fields : others {
        let signature = ValueOutline.digest(field.key, field.digest)
        owners[signature] = owners[signature] == nil ? .some(position) : .some(nil)
      }
    }
    return owners
  }

  /// Pairs the runs of unpaired members that follow the same paired neighbour, if both runs have the same length. A set
  /// has no order, so in a set this pairs only a single remaining member.
  private mutating func pairByPlace(areOrdered: Bool) {
    var runs: [Int: (old: [Int], new: [Int])] = [:]
    var neighbour = -1
    for old in loaded.indices {
      if let partner = partners[old] {
        neighbour = areOrdered ? partner : -1
      } else {
        runs[neighbour, default: ([], [])].old.append(old)
      }
    }
    neighbour = -1
    for new in saved.indices {
      if isTaken[new] { neighbour = areOrdered ? new : -1 } else { runs[neighbour, default: ([], [])].new.append(new) }
    }
    for (old, new) in runs.values where old.count == new.count && (areOrdered || old.count == 1) {
      guard !old.contains(where: { disputed.contains($0) || loaded[$0].outline?.identifier != nil }) else { continue }
      // Members that have all changed beyond recognition may also have swapped places. That is harmless only if they
      // have the same unknown fields.
      let isOrderIrrelevant = Set(old.map { loaded[$0].outline?.unknownDigest }).count == 1
      guard isOrderIrrelevant || zip(old, new).allSatisfy({ Self.resemble(loaded[$0], saved[$1]) }) else { continue }
      for (old, new) in zip(old, new) { link(old, new) }
    }
  }

  /// Whether two members share a field that is not a Boolean or a number. Also true if the old one has no such field.
  private static func resemble(_ old: Part, _ new: Part) -> Bool {
    func distinctiveFields(_ member: Part) -> [[Int]] {
      guard let record = member.outline, !record.isList else { return [] }
      return record.parts.filter(\.form.isDistinctive).map {
        [$0.key, $0.digest]
      }
    }
    return distinctiveFields(old).isEmpty || !Set(distinctiveFields(old)).isDisjoint(with: distinctiveFields(new))
  }
}
