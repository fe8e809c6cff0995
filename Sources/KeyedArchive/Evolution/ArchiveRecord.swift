/// The stored fields of one object, for a migration to reshape. Valid only during that migration.
///
/// A property's key also finds what is stored under one of its former names.
public struct ArchiveRecord {
  /// What the steps of one object have read.
  final class Reads {
    /// Decoding these again for their properties would double the time with each level of a tree.
    fileprivate var values: [UInt64: Any] = [:]

    func take(_ index: Int32, as plan: AnyPlan) -> Any? {
      values.removeValue(forKey: SmallCache.key(plan.id, Int(index)))
    }
  }

  var slots: [String: Slot]
  /// Nil for a child's record.
  var layout: RecordLayout?
  private(set) var reads = Reads()
  private let session: DecodingSession

  init(_ slots: [String: Slot], in session: DecodingSession) {
    self.slots = slots
    self.session = session
  }

  /// Without a layout, a renamed property is found under the key that its writer had for it.
  init(_ entries: ArchiveReader.Entries, layout: RecordLayout? = nil, in session: DecodingSession) throws {
    self.init(try session.reader.slotsByKey(entries), in: session)
    let repeated = try session.reader.repeatedKeys(among: slots) { key in
      layout?.keys.contains { $0.name == key } ?? true
    }
    for key in repeated { slots[key] = nil }
  }

  /// The names of the fields as they are stored, sorted.
  public var keys: [String] { slots.keys.filter { !StoredNames.isBookkeeping($0) }.sorted() }

  /// Decodes a field. One that is absent is nil if `Value` is optional, and an error otherwise.
  ///
  /// The object that is being migrated does not exist yet, so a property that holds it is still empty.
  public func value<Value>(_ type: Value.Type, forKey key: String) throws -> Value {
    try session.reader.checkOpen()
    let plan = PlanCache.plan(forErased: type)
    let slot = slots[storedKey(for: key)]
    if slot == nil, plan.isOptional { return try plan.typed(as: type).emptyValue() }
    do {
      guard let value = try session.value(in: slot ?? .missing, plan: plan) as? Value else { throw plan.unsupported }
      if case .stored(let index) = slot, try session.reader.node(Int(index)).isContainer {
        reads.values[SmallCache.key(plan.id, Int(index))] = .some(value)
      }
      return value
    } catch {
      throw ArchiveError.inside(key, error)
    }
  }

  /// The fields of a stored child object or dictionary, whose class need not exist any more.
  public func record(forKey key: String) throws -> ArchiveRecord {
    try session.reader.checkOpen()
    guard case .stored(let index) = slots[storedKey(for: key)] else {
      throw ArchiveError.inside(key, ArchiveError.missing("such object"))
    }
    var child = try ArchiveRecord(session.reader.fields(of: session.reader.node(Int(index))), in: session)
    child.reads = reads
    return child
  }

  /// Adds or replaces a field.
  public mutating func set<Value>(_ value: Value, forKey key: String) { slots[key] = session.records.supply(value) }

  /// Decodes a field as ``value(_:forKey:)`` does, and removes it.
  public mutating func remove<Value>(_ type: Value.Type, forKey key: String) throws -> Value {
    defer { remove(forKey: key) }
    return try value(type, forKey: key)
  }

  /// Removes a field, if it is there.
  public mutating func remove(forKey key: String) { slots[storedKey(for: key)] = nil }

  /// Moves a field to another key, if it is there.
  public mutating func rename(_ key: String, to newKey: String) {
    if let slot = slots.removeValue(forKey: storedKey(for: key)) { slots[newKey] = slot }
  }

  /// Takes over a field of a ``record(forKey:)``, if it is there. Like `rename`, this decodes nothing.
  public mutating func copy(_ key: String, from child: ArchiveRecord, to newKey: String) throws {
    guard child.session === session else { throw ArchiveError(.unsupported, "the record is of another archive") }
    if let slot = child.slots[child.storedKey(for: key)] { slots[newKey] = slot }
  }

  private func storedKey(for key: String) -> String {
    guard slots[key] == nil, let keys = layout?.keys,
      let slot = keys.first(where: { $0.name == key && $0.rank == .current })?.slot
    else { return key }
    return keys.first { $0.slot == slot && $0.rank == .former && slots[$0.name] != nil }?.name ?? key
  }
}

extension ArchiveReader {
  func slotsByKey(_ entries: Entries) throws -> [String: Slot] {
    var slots: [String: Slot] = [:]
    for (position, key) in try texts(of: entries.keys).enumerated().reversed() where key != "$class" {
      slots[StoredNames.unescaped(key)] = .stored(index: Int32(try elementIndex(position, of: entries.values)))
    }
    return slots
  }
}
