/// The stored fields of one value, which an `@ArchiveMigration` method reshapes for the next version of its type.
///
/// A record is valid only while that migration runs. When it looks a field up by a property's current key, it also
/// finds what is stored under one of the property's former names. Only `value(_:forKey:)` and `remove(_:forKey:)`
/// decode stored values.
public struct ArchiveRecord {
  /// The containers that the migrations of one value have decoded, for reuse as the values of its properties.
  final class Reads {
    /// The decoded values, under a key that combines their `AnyPlan.id` and plist index. Decoding them a second time
    /// would double the work with each level of a tree.
    fileprivate var values: [UInt64: Any] = [:]

    func take(_ index: Int32, as plan: AnyPlan) -> Any? {
      values.removeValue(forKey: SmallCache.key(plan.id, Int(index)))
    }
  }

  var slots: [String: Slot]
  /// The `RecordLayout` of the type being migrated, for resolving former names. Nil for a child's record.
  var layout: RecordLayout?
  private(set) var reads = Reads()
  private let session: DecodingSession

  init(_ slots: [String: Slot], in session: DecodingSession) {
    self.slots = slots
    self.session = session
  }

  /// Creates a record from stored keys and values. A renamed property is stored under several keys, and only one is
  /// kept: one that `layout` knows or, without a layout, the writer's current key.
  init(_ entries: ArchiveReader.Entries, layout: RecordLayout? = nil, in session: DecodingSession) throws {
    self.init(try session.reader.slotsByKey(entries), in: session)
    let repeated = try session.reader.repeatedKeys(among: slots) { key in
      layout?.keys.contains { $0.name == key } ?? true
    }
    for key in repeated { slots[key] = nil }
  }

  /// The keys of the record's fields, sorted, without ArchiveKit's version and bookkeeping keys.
  ///
  /// - Complexity: O(*n* log *n*), where *n* is the number of fields.
  public var keys: [String] { slots.keys.filter { !StoredNames.isBookkeeping($0) }.sorted() }

  /// Decodes the field under a key, and leaves it in the record.
  ///
  /// A missing field is nil if `Value` is optional. The object that is being migrated does not exist yet, so any
  /// property of the result that refers back to it is still empty, and is set later.
  ///
  /// - Throws: `missingValue` if the field is missing and `Value` is not optional; `typeMismatch` or `disallowedClass`
  ///   if it holds another type; `cycle` if the value cannot be created without the object being migrated;
  ///   `unsupported` if decoding has ended. Errors from decoding nested values pass through.
  /// - Complexity: Decodes the field and all that it holds.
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

  /// Returns the fields of a stored child object or dictionary, without decoding it.
  ///
  /// The child's class does not have to exist any more. Changing the result does not change this record: use
  /// ``copy(_:from:to:)`` to bring a field over.
  ///
  /// - Throws: `missingValue` if the archive has no value under the key; `typeMismatch` if the value is neither an
  ///   object nor a dictionary; `unsupported` if decoding has ended.
  /// - Complexity: O(*n*), where *n* is the number of the child's fields.
  public func record(forKey key: String) throws -> ArchiveRecord {
    try session.reader.checkOpen()
    guard case .stored(let index) = slots[storedKey(for: key)] else {
      throw ArchiveError.inside(key, ArchiveError.missing("such object"))
    }
    var child = try ArchiveRecord(session.reader.fields(of: session.reader.node(Int(index))), in: session)
    child.reads = reads
    return child
  }

  /// Stores a value under a key, replacing any field that is there.
  ///
  /// The value is not encoded. If its type differs from that of the property, it is converted after the migrations have
  /// run, as if it had been stored and loaded.
  public mutating func set<Value>(_ value: Value, forKey key: String) { slots[key] = session.records.supply(value) }

  /// Decodes the field under a key, and removes it from the record, even if decoding fails.
  ///
  /// - Throws: What ``value(_:forKey:)`` throws, such as `missingValue` or `typeMismatch`.
  /// - Complexity: Decodes the field and all that it holds.
  public mutating func remove<Value>(_ type: Value.Type, forKey key: String) throws -> Value {
    defer { remove(forKey: key) }
    return try value(type, forKey: key)
  }

  /// Removes the field under a key without decoding it. Does nothing if there is no such field.
  public mutating func remove(forKey key: String) { slots[storedKey(for: key)] = nil }

  /// Moves a field to another key without decoding it, replacing any field that is there. Does nothing if `key` has no
  /// field.
  public mutating func rename(_ key: String, to newKey: String) {
    if let slot = slots.removeValue(forKey: storedKey(for: key)) { slots[newKey] = slot }
  }

  /// Copies a field from a child's record into this one, without decoding it. Does nothing if the child lacks the
  /// field.
  ///
  /// - Parameters:
  ///   - key: The field's key in `child`.
  ///   - child: A record that ``record(forKey:)`` returned.
  ///   - newKey: The key to give the field in this record. Any field that is there is replaced.
  /// - Throws: `unsupported` if `child` comes from another archive.
  public mutating func copy(_ key: String, from child: ArchiveRecord, to newKey: String) throws {
    guard child.session === session else { throw ArchiveError(.unsupported, "the record is of another archive") }
    if let slot = child.slots[child.storedKey(for: key)] { slots[newKey] = slot }
  }

  /// Returns the key under which a field is found: `key` itself, or else a former name of the property with that key.
  private func storedKey(for key: String) -> String {
    guard slots[key] == nil, let keys = layout?.keys,
      let slot = keys.first(where: { $0.name == key && $0.rank == .current })?.slot
    else { return key }
    return keys.first { $0.slot == slot && $0.rank == .former && slots[$0.name] != nil }?.name ?? key
  }
}

extension ArchiveReader {
  /// Returns a record's values by their unescaped keys, without `$class`. Of two equal keys, the first wins.
  func slotsByKey(_ entries: Entries) throws -> [String: Slot] {
    var slots: [String: Slot] = [:]
    for (position, key) in try texts(of: entries.keys).enumerated().reversed() where key != "$class" {
      slots[StoredNames.unescaped(key)] = .stored(index: Int32(try elementIndex(position, of: entries.values)))
    }
    return slots
  }
}
