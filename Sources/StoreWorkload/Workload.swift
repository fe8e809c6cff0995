/// One call of the public API that a `Program` makes. Except for maintenance, it consists of one or more `Action`s.
package enum Call: Sendable {
  /// One action on `Archives` or a collection. A save or removal can come with a condition.
  case single(Action, condition: Action? = nil)
  case batch([Action])
  case snapshot([Action])
  case transaction([Action])
  /// Starts an observation of some reads, and takes its first result.
  case observation([Action])
  case maintenance(MaintenanceCall)

  package var actions: [Action] {
    switch self {
    case .single(let action, let condition): (condition.map { [$0] } ?? []) + [action]
    case .batch(let actions), .snapshot(let actions), .transaction(let actions), .observation(let actions): actions
    case .maintenance: []
    }
  }
}

/// A call that may take many commits, or that must change no value. `MaintenanceRunner` makes and checks these.
package enum MaintenanceCall: Equatable, Sendable {
  package enum Walk: CaseIterable { case forEach, updateAll, removeAll }

  case forEach, verify, copy, restore, rewrite, rewriteCollection, removeExpired, ping, suspendAndResume
  case buildSeats, buildTags, rebuildSeats, rebuildTags, dropSeats, dropTags
  case walk(ItemQuery, Walk)

  /// Every case except `walk`, which needs a query.
  static let plainOnes: [MaintenanceCall] = [
    .forEach, .verify, .copy, .restore, .rewrite, .rewriteCollection, .removeExpired, .ping, .buildSeats, .buildTags,
    .rebuildSeats, .rebuildTags, .dropSeats, .dropTags, .suspendAndResume,
  ]
}

/// Generates random calls for one program.
package struct Workload {
  package var random: SeededGenerator
  /// The counter from which new items get their IDs. Each call starts it in a range of its own.
  package var nextID: Int
  package let time: Int
  /// Whether the store supports indexes, expiry and caches. It is false for a backend with only the three required
  /// methods.
  package let hasAllFeatures: Bool
  /// The item that the program last loaded with its revision, which a conditional write can require to be unchanged.
  package let loaded: (key: String, item: Item)?

  package init(
    random: SeededGenerator, nextID: Int, time: Int, hasAllFeatures: Bool, loaded: (key: String, item: Item)?
  ) {
    self.random = random
    self.nextID = nextID
    self.time = time
    self.hasAllFeatures = hasAllFeatures
    self.loaded = loaded
  }

  mutating func nextCall() -> Call {
    switch random.below(hasAllFeatures ? 105 : 75) {
    case ..<18: .single(read())
    case ..<42: .single(write())
    case ..<50: conditionalWrite()
    case ..<58: .batch(several { $0.blindWrite() } + (random.below(3) == 0 ? [condition(on: key())] : []))
    case ..<75: .transaction(several { $0.random.below(2) == 0 ? $0.read() : $0.write() } + [write()])
    case ..<82: .snapshot(several { $0.read() })
    case ..<85: .observation(several { $0.read() })
    case ..<90: .maintenance(.walk(query(), random.pick(MaintenanceCall.Walk.allCases)))
    default: .maintenance(random.pick(MaintenanceCall.plainOnes))
    }
  }

  package mutating func read() -> Action {
    let prefix = random.pick(["", StoreKeys.collection, "plain"])
    let limit = random.pick([1, 2, 3, .max])
    let descending = random.below(2) == 0
    switch random.below(hasAllFeatures ? 16 : 4) {
    case 0, 1: return .load(key())
    case 2: return .loadMany([key(), key(), key()])
    case 3: return .contains(key())
    case 4: return .keys(prefix: prefix, after: random.below(2) == 0 ? nil : key(), limit: limit)
    case 5, 6: return .count(prefix: prefix)
    case 7: return .entries(limit: limit, descending: descending)
    case 8, 9: return .findSeat(seat())
    case 10: return .deadline(key())
    default:
      var query = query()
      query.isDescending = descending
      query.limit = random.pick([limit, .max])
      return .query(query, random.pick(ItemQuery.Form.allCases))
    }
  }

  private mutating func query() -> ItemQuery {
    ItemQuery(parts: (0..<random.pick([1, 1, 2, 3])).map { _ in queryPart() }, isFiltered: random.below(4) == 0)
  }

  private mutating func queryPart() -> ItemQuery.Part {
    let seats = [seat(), seat()].sorted()
    let tags = [tag(), tag()].sorted()
    return random.pick([.all, .seats(seats[0]...seats[1]), .anySeat(seats), .tags(tags[0]...tags[1]), .anyTag(tags)])
  }

  private mutating func write() -> Action {
    switch random.below(30) {
    case 0 where hasAllFeatures: .removeAll(prefix: random.pick(["", StoreKeys.collection, "plain"]))
    case ..<10: .update(key(), item())
    case ..<14 where hasAllFeatures: .touch(key(), deadline: random.below(6) == 0 ? nil : time + random.below(7))
    default: blindWrite()
    }
  }

  /// Returns a write that does not depend on the stored value, and so can be part of a batch.
  private mutating func blindWrite() -> Action {
    switch random.below(40) {
    case 0: .saveJunk(key(), id: item().id)
    case ..<10: .remove(key())
    default: .save(key(), item())
    }
  }

  private mutating func conditionalWrite() -> Call {
    let key = random.below(2) == 0 ? key() : loaded?.key ?? key()
    return .single(random.below(4) == 0 ? .remove(key) : .save(key, item()), condition: condition(on: key))
  }

  private func condition(on key: String) -> Action { .require(key, loaded?.key == key ? loaded?.item : nil) }

  private mutating func several(_ make: (inout Workload) -> Action) -> [Action] {
    (0...random.below(4)).map { _ in make(&self) }
  }

  private mutating func item() -> Item {
    nextID += 1
    let expires = hasAllFeatures && random.below(3) == 0
    let tags = (0..<random.below(4)).map { _ in tag() }
    var item = Item(id: nextID, seat: seat(), tags: tags, deadline: expires ? time + 1 + random.below(6) : nil)
    if nextID.isMultiple(of: 3) { item.remark = Remark() }
    return item
  }

  private mutating func key() -> String { random.pick(StoreKeys.all) }
  private mutating func seat() -> Int { random.below(9) }
  private mutating func tag() -> String { random.pick(["p", "q", "r", "s"]) }
}
