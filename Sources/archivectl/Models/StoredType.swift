/// The narrowest Swift type that holds all values seen in one place, and writes them again as they were.
indirect enum StoredType: Equatable {
  /// Only nil was seen, or nothing.
  case unseen
  case simple(String)
  /// The number is the class's place in the inventory.
  case object(Int)
  /// Objects of several classes.
  case anyObject
  case list(StoredType, hasNil: Bool)
  case set(StoredType)
  case table(key: String, StoredType, hasNil: Bool)
  /// Nothing narrower than `ArchivedValue`.
  case kept
  /// A collection that nests very deep, or contains itself. It is kept with all the collections around it.
  case tooDeep

  func joined(with other: StoredType) -> StoredType {
    switch (self, other) {
    case _ where self == other: self
    case (.tooDeep, _), (_, .tooDeep): .tooDeep
    case (.unseen, let known), (let known, .unseen): known
    case (.object, .object), (.object, .anyObject), (.anyObject, .object): .anyObject
    case (.list(let one, let a), .list(let two, let b)): .list(one.joined(with: two), hasNil: a || b)
    case (.set(let one), .set(let two)): Self.set(of: one.joined(with: two))
    case (.table(let key, let one, let a), .table(let otherKey, let two, let b))
    where key == otherKey || key.isEmpty || otherKey.isEmpty:
      .table(key: max(key, otherKey), one.joined(with: two), hasNil: a || b)
    default: .kept
    }
  }

  /// A Swift set must not merge members that Foundation has told apart.
  static func set(of member: StoredType) -> StoredType {
    switch member {
    case .unseen, .object, .simple("String"), .simple("Int"): .set(member)
    default: .kept
    }
  }
}
