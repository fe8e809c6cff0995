/// The narrowest Swift type that can load all the values seen in one field or collection, and save them unchanged.
indirect enum StoredType: Equatable {
  /// Only nil was seen, or nothing.
  case unseen
  case simple(String)
  /// Objects of one class, given by its index in `ClassInventory.classes`.
  case object(Int)
  /// Objects of several classes.
  case anyObject
  case list(StoredType, hasNil: Bool)
  case set(StoredType)
  case table(key: String, StoredType, hasNil: Bool)
  /// No narrower type fits, so the value is kept as an `ArchivedValue`.
  case kept
  /// A collection that nests too deeply or contains itself. It and the collections around it become one
  /// `ArchivedValue`.
  case tooDeep

  /// Returns the narrowest type that holds the values of both types.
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

  /// Returns a set type if that is safe for the member type, and otherwise `kept`. A Swift set must not merge members
  /// that Foundation has kept apart.
  static func set(of member: StoredType) -> StoredType {
    switch member {
    case .unseen, .object, .simple("String"), .simple("Int"): .set(member)
    default: .kept
    }
  }
}
