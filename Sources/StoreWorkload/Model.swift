import ArchiveCore

/// The value that the simulated programs store.
@Archivable package struct Item: Hashable, Sendable {
  /// A number that is different for every generated write, so that a read shows which write it saw.
  package var id: Int
  /// The value of the unique index.
  package var seat: Int
  /// The values of the index that has several values for each item.
  package var tags: [String]
  var updateCount = 0
  /// When the item expires, in simulated seconds. The oracle replaces this with the store's deadline for the key, since
  /// `touch` changes only that.
  package var deadline: Int?
  var remark: Remark?

  package init(id: Int, seat: Int, tags: [String], deadline: Int?) {
    self.id = id
    self.seat = seat
    self.tags = tags
    self.deadline = deadline
  }

  /// Returns the item that an `update` action stores in place of `old`.
  package func replacing(_ old: Item?) -> Item {
    var item = self
    item.updateCount = (old?.updateCount ?? 0) + 1
    item.deadline = old?.deadline
    if let old { item.remark = old.remark }
    return item
  }

  /// The item as `updateAll` changes it. Its tags move forward in their index, so a careless walk would visit it twice.
  var advanced: Item {
    var item = self
    item.updateCount += 1
    item.tags = tags.map { ["p": "q", "q": "r"][$0] ?? "s" }
    return item
  }
}

/// What one key holds in the model.
package enum Value: Hashable, Sendable {
  case item(Item)
  /// Bytes that no program can decode.
  case junk(id: Int, deadline: Int? = nil)

  package var item: Item? { if case .item(let item) = self { item } else { nil } }

  package var deadline: Int? {
    switch self {
    case .item(let item): item.deadline
    case .junk(_, let deadline): deadline
    }
  }

  func withDeadline(_ deadline: Int?) -> Value {
    switch self {
    case .item(var item):
      item.deadline = deadline
      return .item(item)
    case .junk(let id, _): return .junk(id: id, deadline: deadline)
    }
  }

  /// Whether this value equals a loaded item, apart from the deadline.
  func isLoaded(as item: Item) -> Bool { withDeadline(item.deadline) == .item(item) }

  func isVisible(at time: Int) -> Bool { deadline ?? .max > time }

  static func junkData(id: Int) -> Data { Data([0xFF, 0]) + Data(String(id).utf8) }
}

/// The plain dictionary that a store is compared with.
package typealias Contents = [String: Value]

extension Contents {
  func visible(at time: Int) -> Contents { filter { $0.value.isVisible(at: time) } }

  /// Whether the seat of `key` has changed since `earlier`, to one that another key has too.
  ///
  /// A key that keeps a seat which it already shared does not count.
  func hasNewRival(of key: String, since earlier: Contents) -> Bool {
    self[key]?.item?.seat != earlier[key]?.item?.seat && !rivals(of: key).isEmpty
  }

  /// Returns the rivals of `key`: the other keys of the collection whose items have the same seat.
  func rivals(of key: String) -> [String] {
    guard key.hasPrefix(StoreKeys.collection), let seat = self[key]?.item?.seat else { return [] }
    return filter { $0.key != key && $0.key.hasPrefix(StoreKeys.collection) && $0.value.item?.seat == seat }.map(\.key)
  }
}

/// The keys that the workload uses. Most are in one collection.
package enum StoreKeys {
  package static let collection = "items:"
  /// All keys. There are few, so that calls often touch the same ones.
  package static let all = ["a", "b", "c", "d", "e", "f"].map { collection + $0 } + ["plain1", "plain2"]

  /// Returns a key without the collection's prefix, or nil if it is not in the collection.
  package static func own(_ key: String) -> String? {
    key.hasPrefix(collection) ? String(key.dropFirst(collection.count)) : nil
  }
}

/// One read or write. A call is one of them, or several in a batch, snapshot or transaction.
package enum Action: Sendable {
  case load(String)
  case loadMany([String])
  case contains(String)
  case keys(prefix: String, after: String?, limit: Int)
  case count(prefix: String)
  case entries(limit: Int, descending: Bool)
  case findSeat(Int)
  case deadline(String)
  case query(ItemQuery, ItemQuery.Form)
  case save(String, Item)
  case saveJunk(String, id: Int)
  case update(String, Item)
  case touch(String, deadline: Int?)
  case remove(String)
  case removeAll(prefix: String)
  /// A condition that the key holds this item, or for nil, that the key is absent.
  case require(String, Item?)

  package var savedKey: String? {
    switch self {
    case .save(let key, _), .saveJunk(let key, _), .update(let key, _): key
    default: nil
    }
  }
}

/// What a read gave.
package enum Answer: Codable, Equatable, Sendable {
  case number(Int)
  case keys([String])
  /// The result of `counts(by:)`, with each value repeated as often as it was counted. It is a sorted list and not a
  /// dictionary, so that a history always prints the same.
  case counts([String])
  /// Items, each as one number made of its ID and update count, which identify its contents. -1 means no item.
  case items([Int])

  init(_ items: [Item?]) { self = .items(items.map { $0.map { $0.id * 1000 + $0.updateCount } ?? -1 }) }
}

/// What a call gave: its answers, or the kind of its error.
package enum Outcome: Equatable, Sendable {
  case answers([Answer])
  case failure(ArchiveError.Kind)
}

/// The reference implementation of a store. It runs a call on a dictionary, as if nothing else happened meanwhile.
package struct Model {
  private struct Undecodable: Error {}

  package private(set) var contents: Contents
  private let time: Int
  /// Whether the program saves with the unique index of seats, so that a duplicate seat is refused.
  private let checksSeats: Bool

  package init(_ contents: Contents, at time: Int, checksSeats: Bool) {
    self.contents = contents
    self.time = time
    self.checksSeats = checksSeats
  }

  /// Runs the actions of one call. A call that fails leaves the contents as they were.
  package mutating func run(_ actions: [Action]) -> Outcome {
    let before = contents
    let outcome = attempt(actions)
    if case .failure = outcome { contents = before }
    return outcome
  }

  private mutating func attempt(_ actions: [Action]) -> Outcome {
    for case .require(let key, let item) in actions {
      let holds = item.map { visible[key]?.isLoaded(as: $0) == true } ?? (visible[key] == nil)
      guard holds else { return .failure(.conflict) }
    }
    let before = visible
    guard let answers = try? actions.compactMap({ try perform($0) }) else { return .failure(.corrupt) }
    let hasDuplicate = actions.compactMap(\.savedKey).contains { visible.hasNewRival(of: $0, since: before) }
    return checksSeats && hasDuplicate ? .failure(.conflict) : .answers(answers)
  }

  private var visible: Contents { contents.visible(at: time) }

  private mutating func perform(_ action: Action) throws -> Answer? {
    switch action {
    case .load(let key): return Answer([try load(key)])
    case .loadMany(let keys): return Answer(try keys.map(load))
    case .contains(let key): return .number(visible[key] == nil ? 0 : 1)
    case .keys(let prefix, let after, let limit):
      return .keys(Array(keys(prefix).filter { $0 > after ?? "" }.prefix(limit)))
    case .count(let prefix): return .number(keys(prefix).count)
    case .entries(let limit, let descending):
      let keys = keys(StoreKeys.collection)
      return Answer(try (descending ? keys.reversed() : keys).prefix(limit).map(load))
    case .findSeat(let seat):
      return Answer(keys(StoreKeys.collection).compactMap { contents[$0]?.item }.filter { $0.seat == seat })
    case .deadline(let key): return .number(visible[key]?.deadline ?? .max)
    case .query(let query, let form): return query.answer(form, in: visible)
    case .save(let key, let item): contents[key] = .item(item)
    case .saveJunk(let key, let id): contents[key] = .junk(id: id)
    case .update(let key, let item):
      let updated = item.replacing(try load(key))
      contents[key] = .item(updated)
      return Answer([updated])
    case .touch(let key, let deadline):
      guard let touched = visible[key]?.withDeadline(deadline) else { return .number(0) }
      contents[key] = touched.isVisible(at: time) ? touched : nil
      return .number(1)
    case .remove(let key): contents[key] = nil
    case .removeAll(let prefix): for key in keys(prefix) { contents[key] = nil }
    case .require: break
    }
    return nil
  }

  private func keys(_ prefix: String) -> [String] { visible.keys.filter { $0.hasPrefix(prefix) }.sorted() }

  private func load(_ key: String) throws -> Item? {
    guard let value = contents[key], value.isVisible(at: time) else { return nil }
    guard let item = value.item else { throw Undecodable() }
    return item
  }
}
