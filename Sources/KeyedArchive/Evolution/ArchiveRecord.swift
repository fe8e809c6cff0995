/// The stored fields of one object, for a migration to reshape. Valid only during that migration.
public struct ArchiveRecord {
  var slots: [String: Slot]
  private let session: DecodingSession

  init(_ slots: [String: Slot], in session: DecodingSession) {
    self.slots = slots
    self.session = session
  }

  init(_ entries: DecodingSession.Entries, in session: DecodingSession) throws {
    self.init([:], in: session)
    for (position, key) in try session.texts(of: entries.keys).enumerated().reversed() where key != "$class" {
      slots[StoredNames.unescaped(key)] = .stored(index: Int32(try session.elementIndex(position, of: entries.values)))
    }
  }

  /// The names of the fields, sorted.
  public var keys: [String] { slots.keys.filter { !StoredNames.isBookkeeping($0) }.sorted() }

  /// Decodes a field. One that is absent is nil if `Value` is optional, and an error otherwise.
  public func value<Value>(_ type: Value.Type, forKey key: String) throws -> Value {
    try session.checkOpen()
    let plan = PlanCache.plan(for: type)
    if slots[key] == nil, plan.isOptional { return try plan.emptyValue() }
    do {
      guard let value = try session.value(in: slots[key] ?? .missing, plan: plan) as? Value else {
        throw plan.unsupported
      }
      return value
    } catch {
      throw ArchiveError.inside(key, error)
    }
  }

  /// The fields of a stored child object or dictionary, whose class need not exist any more.
  public func record(forKey key: String) throws -> ArchiveRecord {
    try session.checkOpen()
    guard case .stored(let index) = slots[key] else {
      throw ArchiveError.inside(key, ArchiveError.missing("such object"))
    }
    return try ArchiveRecord(session.fields(of: session.node(Int(index))), in: session)
  }

  /// Adds or replaces a field.
  public mutating func set<Value>(_ value: Value, forKey key: String) { slots[key] = session.supply(value) }

  /// Decodes a field as ``value(_:forKey:)`` does, and removes it.
  public mutating func remove<Value>(_ type: Value.Type, forKey key: String) throws -> Value {
    defer { remove(forKey: key) }
    return try value(type, forKey: key)
  }

  /// Removes a field, if it is there.
  public mutating func remove(forKey key: String) { slots[key] = nil }

  /// Moves a field to another key, if it is there.
  public mutating func rename(_ key: String, to newKey: String) {
    if let slot = slots.removeValue(forKey: key) { slots[newKey] = slot }
  }
}
