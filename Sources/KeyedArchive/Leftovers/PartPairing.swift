/// Pairs the parts of one loaded record or list with those of the saved one, by ever weaker evidence.
struct PartPairing {
  typealias Part = ValueOutline.Part

  private let loaded: [Part]
  private let saved: [Part]
  /// For each loaded part, the position of its saved one.
  private var partners: [Int?]
  private var isTaken: [Bool]
  private var guessed: Set<Int> = []
  /// The loaded parts whose fields point to some saved one, so that their place says nothing.
  private var disputed: Set<Int> = []

  init(loaded: [Part], saved: [Part]) {
    self.loaded = loaded
    self.saved = saved
    partners = Array(repeating: nil, count: loaded.count)
    isTaken = Array(repeating: false, count: saved.count)
  }

  /// A pair is a guess if only its key or its place speaks for it.
  var pairs: [(loaded: Part, saved: Part, isGuess: Bool)] {
    loaded.indices.compactMap { old in partners[old].map { (loaded[old], saved[$0], guessed.contains(old)) } }
  }

  var remainingLoaded: [Part] { freeLoaded.map { loaded[$0] } }
  var remainingSaved: [Part] { freeSaved.map { saved[$0] } }

  mutating func pairFields() {
    pair { ValueOutline.digest($0.key, $0.digest) }
    pairByIdentifier()
    guessed = Set(freeLoaded)
    pair { $0.outline?.identifier == nil ? $0.key : nil }
  }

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

  /// Pairs parts with equal signs, in their order.
  private mutating func pair(by sign: (Part) -> Int?) {
    var candidates: [Int: [Int]] = [:]
    for new in freeSaved.reversed() {
      if let sign = sign(saved[new]) { candidates[sign, default: []].append(new) }
    }
    guard !candidates.isEmpty else { return }
    for old in freeLoaded {
      if let new = sign(loaded[old]).flatMap({ candidates[$0]?.popLast() }) { link(old, new) }
    }
  }

  private mutating func pairByIdentifier() {
    pair { part in part.outline?.identifier.map { ValueOutline.digest(part.outline?.kind ?? 0, $0) } }
  }

  /// If some of several members that look alike are gone, nothing shows which ones.
  private func checkLookalikes(except unchanged: [Int?]) throws {
    let groups = Dictionary(grouping: loaded.indices.filter { unchanged[$0] == nil }) { loaded[$0].digest }
    for group in groups.values where group.contains(where: { partners[$0] == nil }) && partners[group[0]] != nil {
      let values = group.compactMap { loaded[$0].outline }
      guard Set(values.map(\.unknownDigest)).count > 1, let value = values.first(where: { $0.unknownDigest != nil })
      else { continue }
      throw ArchiveError.cannotPlace(value)
    }
  }

  /// Pairs members by the fields that no other member has. If those point to different ones, most of them must agree.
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

  /// For each key with a value, the one member that has it. Nil if several have.
  ///
  /// Flags and numbers pass from member to member, as a selection or a position does. So flags never count, and numbers
  /// only where there is nothing else.
  private static func ownersOfFields(in members: [Part]) -> [Int: Int?] {
    var owners: [Int: Int?] = [:]
    for (position, member) in members.enumerated() where member.outline?.isList == false {
      let fields = member.outline?.parts.filter { !$0.form.isNil && $0.form.kind != .flag } ?? []
      let others = fields.filter { $0.form.kind != .number }
      for field in others.isEmpty ? fields : others {
        let sign = ValueOutline.digest(field.key, field.digest)
        owners[sign] = owners[sign] == nil ? .some(position) : .some(nil)
      }
    }
    return owners
  }

  /// Pairs the members that follow the same neighbour, if there are as many of them as before. In a set, only one.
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
      // Several members that have all changed beyond recognition may also have changed places.
      let isOrderIrrelevant = Set(old.map { loaded[$0].outline?.unknownDigest }).count == 1
      guard isOrderIrrelevant || zip(old, new).allSatisfy({ Self.resemble(loaded[$0], saved[$1]) }) else { continue }
      for (old, new) in zip(old, new) { link(old, new) }
    }
  }

  /// Whether two records share a field that is no flag or number, or have none such.
  private static func resemble(_ old: Part, _ new: Part) -> Bool {
    func telling(_ member: Part) -> [[Int]] {
      guard let record = member.outline, !record.isList else { return [] }
      return record.parts.filter(\.form.isTelling).map {
        [$0.key, $0.digest]
      }
    }
    return telling(old).isEmpty || !Set(telling(old)).isDisjoint(with: telling(new))
  }
}
