import ArchiveCore
import StoreSupport

/// One simulated app, with its own handle, clock and index version. It turns `Action`s into calls of the public API.
package struct Program: Sendable {
  package let archives: Archives
  /// The version of the program's indexes, or nil if it saves without them. It can query them in either case.
  package let indexVersion: Int?
  package let items: ArchiveCollection<Item>
  package let bySeat: ArchiveIndex<Item, Int>
  package let byTag: ArchiveIndex<Item, String>
  private let clock = Monitor(0)
  private let lastLoad = Monitor<(key: String, item: Item, revision: Revision)?>(nil)

  package init(_ archives: Archives, indexVersion: Int?) {
    let version = indexVersion ?? 1
    self.archives = archives
    self.indexVersion = indexVersion
    bySeat = ArchiveIndex("seat", unique: true, version: version) { $0.seat * version }
    byTag = ArchiveIndex("tag", version: version, values: { $0.tags.map { "\(version)\($0)" } })
    let plain = archives.collection("items", of: Item.self)
    items = indexVersion == nil ? plain : plain.indexed(by: bySeat).indexed(by: byTag)
    archives.setClock { [clock] in Self.date(at: clock.withLock { $0 }) }
  }

  package static func date(at time: Int) -> Date { Date(timeIntervalSince1970: 2e9 + Double(time)) }

  package static func time(at date: Date) -> Int { Int((date.timeIntervalSince1970 - 2e9).rounded()) }

  /// The program's own clock, in simulated seconds. It need not agree with the clock of any other program.
  package var time: Int {
    get { clock.withLock { $0 } }
    nonmutating set { clock.withLock { $0 = newValue } }
  }

  package var loaded: (key: String, item: Item)? { lastLoad.withLock { $0.map { ($0.key, $0.item) } } }

  package func perform(_ call: Call) throws -> [Answer] {
    switch call {
    case .single(let action, let condition): return try [perform(action, if: condition.map(writeCondition))].compacted
    case .batch(let actions): try archives.batch { try add(actions, to: &$0) }
    case .snapshot(let actions): return try archives.snapshot { try perform(actions, in: $0) }
    case .transaction(let actions): return try archives.transaction { try perform(actions, in: $0) }
    case .observation, .maintenance: throw ArchiveError(.unsupported, "\(call) has no blocking form")
    }
    return []
  }

  package func performAwaiting(_ call: Call) async throws -> [Answer] {
    switch call {
    case .single(let action, let condition):
      return try await [perform(action, if: condition.map(writeCondition))].compacted
    case .batch(let actions): try await archives.batch { try add(actions, to: &$0) }
    case .snapshot(let actions): return try await archives.snapshot { try perform(actions, in: $0) }
    case .transaction(let actions): return try await archives.transaction { try perform(actions, in: $0) }
    case .observation(let actions): return try await observe(actions).first { _ in true } ?? []
    case .maintenance: throw ArchiveError(.unsupported, "a maintenance call has no answers")
    }
    return []
  }

  package func observe(_ actions: [Action]) -> ArchiveObservation<[Answer]> {
    archives.observe { try perform(actions, in: $0) }
  }

  private func perform(_ action: Action, if condition: WriteCondition?) throws -> Answer? {
    switch action {
    case .load(let key):
      let found = try archives.loadWithRevision(Item.self, forKey: key)
      lastLoad.withLock { $0 = found.map { (key, $0.value, $0.revision) } }
      return Answer([found?.value])
    case .loadMany(let keys): return try Answer(archives.load(Item.self, forKeys: keys), forKeys: keys)
    case .contains(let key): return .number(try archives.contains(key: key) ? 1 : 0)
    case .keys(let prefix, let after, let limit):
      return .keys(try archives.keys(prefix: prefix, after: after, limit: limit))
    case .count(let prefix): return .number(try archives.count(prefix: prefix))
    case .entries(let limit, let descending): return Answer(try items.entries(limit: limit, descending: descending))
    case .findSeat(let seat): return Answer(try items.entries(where: bySeat, equals: seat * bySeat.version))
    case .query(let description, let form): return try answer(form, of: query(description))
    case .deadline(let key): return Answer(deadline: try archives.deadline(forKey: key))
    case .touch(let key, let deadline):
      return Answer(try archives.touch(forKey: key, expiresIn: lifetime(until: deadline)))
    case .save(let key, let item):
      if let own = StoreKeys.own(key) {
        try items.save(item, forKey: own, expiresIn: lifetime(of: item), if: condition)
      } else {
        try archives.save(item, forKey: key, expiresIn: lifetime(of: item), if: condition)
      }
    case .saveJunk(let key, let id): try archives.saveData(Value.junkData(id: id), forKey: key)
    case .update(let key, let item):
      if let own = StoreKeys.own(key) { return Answer([try items.update(forKey: own, item.replacing)]) }
      return Answer([try archives.update(Item.self, forKey: key, item.replacing)])
    case .remove(let key): try archives.remove(forKey: key, if: condition)
    case .removeAll(let prefix):
      try prefix == StoreKeys.collection ? items.removeAll() : archives.removeAll(prefix: prefix)
    case .require: break
    }
    return nil
  }

  /// Performs one action with `await`. Where the API has two ways to do it, this takes the one that the blocking
  /// overload does not, so that both are tested.
  private func perform(_ action: Action, if condition: WriteCondition?) async throws -> Answer? {
    switch action {
    case .load(let key):
      if let own = StoreKeys.own(key) { return Answer([try await items.load(forKey: own)]) }
      return Answer([try await archives.value(for: Preference<Item?>(key, default: nil))])
    case .loadMany(let keys): return try await Answer(archives.load(Item.self, forKeys: keys), forKeys: keys)
    case .contains(let key): return .number(try await archives.loadData(forKey: key) == nil ? 0 : 1)
    case .keys(let prefix, let after, let limit):
      return .keys(try await archives.keys(prefix: prefix, after: after, limit: limit))
    case .count(let prefix):
      return .number(try await prefix == StoreKeys.collection ? items.count() : archives.count(prefix: prefix))
    case .entries(let limit, let descending):
      return Answer(
        try await archives.entries(Item.self, prefix: StoreKeys.collection, limit: limit, descending: descending))
    case .findSeat(let seat): return Answer(try await items.entries(where: bySeat, equals: seat * bySeat.version))
    case .query(let description, let form): return try await answer(form, of: query(description))
    case .deadline(let key):
      if let own = StoreKeys.own(key) { return Answer(deadline: try await items.deadline(forKey: own)) }
      return Answer(deadline: try await archives.deadline(forKey: key))
    case .touch(let key, let deadline):
      let lifetime = lifetime(until: deadline)
      if let own = StoreKeys.own(key) { return Answer(try await items.touch(forKey: own, expiresIn: lifetime)) }
      return Answer(try await archives.touch(forKey: key, expiresIn: lifetime))
    case .save(let key, let item):
      if let own = StoreKeys.own(key) {
        try await items.save(item, forKey: own, expiresIn: lifetime(of: item), if: condition)
      } else if item.deadline == nil, condition == nil {
        try await archives.set(item, for: Preference(key, default: item))
      } else {
        try await archives.save(item, forKey: key, expiresIn: lifetime(of: item), if: condition)
      }
    case .saveJunk(let key, let id): try await archives.saveData(Value.junkData(id: id), forKey: key)
    case .update(let key, let item):
      if let own = StoreKeys.own(key) { return Answer([try await items.update(forKey: own, item.replacing)]) }
      return Answer([try await archives.update(Item.self, forKey: key, item.replacing)])
    case .remove(let key):
      guard let own = StoreKeys.own(key) else {
        try await archives.remove(forKey: key, if: condition)
        break
      }
      try await items.remove(forKey: own, if: condition)
    case .removeAll(let prefix): try await archives.removeAll(prefix: prefix)
    case .require: break
    }
    return nil
  }

  private func add(_ actions: [Action], to batch: inout ArchiveBatch) throws {
    for action in actions {
      switch action {
      case .save(let key, let item):
        if let own = StoreKeys.own(key) {
          try batch.save(item, forKey: own, in: items, expiresIn: lifetime(of: item))
        } else {
          try batch.save(item, forKey: key, expiresIn: lifetime(of: item))
        }
      case .saveJunk(let key, let id): batch.saveData(Value.junkData(id: id), forKey: key)
      case .remove(let key): batch.remove(forKey: key)
      case .require(let key, _): batch.require(writeCondition(action), forKey: key)
      default: throw ArchiveError(.unsupported, "a batch cannot \(action)")
      }
    }
  }

  private func perform(_ actions: [Action], in snapshot: ArchiveSnapshot) throws -> [Answer] {
    try actions.compactMap { action in
      try read(action, in: snapshot) ?? (snapshot as? ArchiveTransaction).flatMap { try write(action, in: $0) }
    }
  }

  /// Performs an action in a snapshot if it is a read. Returns nil for any other action.
  private func read(_ action: Action, in snapshot: ArchiveSnapshot) throws -> Answer? {
    switch action {
    case .load(let key): return Answer([try snapshot.load(Item.self, forKey: key)])
    case .loadMany(let keys): return try Answer(snapshot.load(Item.self, forKeys: keys), forKeys: keys)
    case .contains(let key): return .number(try snapshot.contains(key: key) ? 1 : 0)
    case .keys(let prefix, let after, let limit):
      return .keys(try snapshot.keys(prefix: prefix, after: after, limit: limit))
    case .count(let prefix): return .number(try snapshot.count(prefix: prefix))
    case .entries(limit: .max, descending: false):
      var visited: [Item] = []
      try snapshot.forEach(in: items) { visited.append($1) }
      return Answer(visited)
    case .entries(let limit, let descending):
      return Answer(try snapshot.entries(in: items, limit: limit, descending: descending))
    case .findSeat(let seat):
      return Answer(try snapshot.entries(in: items, where: bySeat, equals: seat * bySeat.version))
    case .query(let description, let form): return try answer(form, of: description, in: snapshot)
    case .deadline(let key): return Answer(deadline: try snapshot.deadline(forKey: key))
    default: return nil
    }
  }

  private func write(_ action: Action, in transaction: ArchiveTransaction) throws -> Answer? {
    switch action {
    case .save(let key, let item):
      if let own = StoreKeys.own(key) {
        try transaction.save(item, forKey: own, in: items, expiresIn: lifetime(of: item))
      } else {
        try transaction.save(item, forKey: key, expiresIn: lifetime(of: item))
      }
    case .saveJunk(let key, let id): try transaction.saveData(Value.junkData(id: id), forKey: key)
    case .update(let key, let item):
      if let own = StoreKeys.own(key) {
        return Answer([try transaction.update(forKey: own, in: items, item.replacing)])
      }
      return Answer([try transaction.update(Item.self, forKey: key, item.replacing)])
    case .touch(let key, let deadline):
      return Answer(try transaction.touch(forKey: key, expiresIn: lifetime(until: deadline)))
    case .remove(let key): try transaction.remove(forKey: key)
    case .removeAll(let prefix): try transaction.removeAll(prefix: prefix)
    default: throw ArchiveError(.unsupported, "a transaction cannot \(action)")
    }
    return nil
  }

  private func writeCondition(_ action: Action) -> WriteCondition {
    guard case .require(_, _?) = action, let revision = lastLoad.withLock({ $0?.revision }) else { return .absent }
    return .unchanged(since: revision)
  }

  private func lifetime(of item: Item) -> Duration? { lifetime(until: item.deadline) }

  private func lifetime(until deadline: Int?) -> Duration? { deadline.map { .seconds($0 - time) } }
}

extension Answer {
  init(_ entries: [ArchiveEntry<Item>]) { self.init(entries.map(\.value)) }

  fileprivate init(_ isFound: Bool) { self = .number(isFound ? 1 : 0) }

  fileprivate init(deadline: Date?) { self = .number(deadline.map(Program.time) ?? .max) }

  fileprivate init(_ items: [String: Item], forKeys keys: [String]) { self.init(keys.map { items[$0] }) }
}

extension [Answer?] {
  fileprivate var compacted: [Answer] { compactMap(\.self) }
}
