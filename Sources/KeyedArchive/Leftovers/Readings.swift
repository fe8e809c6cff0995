/// Which keys of which records the model has read, as far as that may be fewer than they have.
final class Readings {
  enum Reader {
    /// The macro's code. `caseIndex` is that of an enum's stored case.
    case layout(RecordLayout, caseIndex: Int?, isCurrentVersion: Bool)
    /// An `init(from:)` with these coding keys, or an `init(coder:)`.
    case code(KeyIndex, keyType: (any CodingKey.Type)?)
  }

  /// By plist object. One record can be read in several ways, and a key is known if any of them knows it.
  fileprivate(set) var readers: [Int32: [Reader]] = [:]
  var migrated: Set<Int32> = []
  /// See ``Leftovers/extendedCases``.
  var extendedCases: Set<Int> = []
  /// The entries that describe classes whose objects were read as a superclass.
  var unknownClasses: Set<Int> = []
  /// By the same entries, so that the objects of one class share the names.
  var ancestries: [Int: [String]] = [:]
}

extension DecodingSession {
  /// Whether anything could carry unknown fields to the next save: an object, or the caller.
  @inline(__always)
  var notesReadings: Bool { isOpen && (extras.callerKeepsLeftovers || instances.objects.count > 0) }

  /// How many have been met so far whose unknown fields will be written again.
  var recordsWithUnknownFields: Int { extras.unknownFieldCount + (extras.readings?.readers.count ?? 0) }

  var readings: Readings {
    let readings = extras.readings ?? Readings()
    extras.readings = readings
    return readings
  }

  @inline(never)
  func noteReading(of node: Node, by reader: _FieldReader) throws {
    guard notesReadings else { return }
    let layout = reader.layout
    let isCurrent = try layout.levels.indices.allSatisfy {
      try version(ofLevel: $0, in: reader) == layout.levels[$0].version
    }
    let caseIndex = try reader.storedCaseName().flatMap(layout.caseIndex)
    readings.readers[node.object.index, default: []].append(
      .layout(layout, caseIndex: caseIndex, isCurrentVersion: isCurrent))
  }

  @inline(__always)
  func noteReading(of node: Node, through index: KeyIndex, keyedBy keyType: (any CodingKey.Type)?) {
    if index.askedCount < index.keys.count {
      readings.readers[node.object.index, default: []].append(.code(index, keyType: keyType))
    } else {
      extras.fullyRead.append(node.object.index)
    }
  }

  /// For a dictionary that is read as one. A `Decodable` may also look at it as a record.
  @inline(__always)
  func noteFullReading(of node: Node) {
    if notesReadings { extras.fullyRead.append(node.object.index) }
  }

  /// Runs an `init(from:)`. One that fails has made no value, and so has left nothing unread.
  @inline(__always)
  func forgettingFailedReadings<Value>(of node: Node, _ decode: () throws -> Value) rethrows -> Value {
    let earlier = extras.readings?.readers[node.object.index]
    do {
      return try decode()
    } catch {
      extras.readings?.readers[node.object.index] = earlier
      throw error
    }
  }

  /// The stored keys of a record that none of its readers has a use for.
  func unreadKeys(of node: Node, readers: [Readings.Reader]) throws -> (
    unknown: [String: Slot], repeated: Set<String>
  ) {
    let entries = try fields(of: node)
    let keys = try texts(of: entries.keys)
    var known: Set = [StoredNames.typeName]
    for reader in readers {
      known.formUnion(keys.enumerated().filter { knows(reader, $1, at: $0) }.map { StoredNames.unescaped($1) })
    }
    let slots = try slotsByKey(entries)
    let repeated = try repeatedKeys(among: slots, isKnown: known.contains)
    return (slots.filter { !known.contains($0.key) && !repeated.contains($0.key) }, repeated.subtracting(known))
  }

  private func knows(_ reader: Readings.Reader, _ storedKey: String, at position: Int) -> Bool {
    let key = StoredNames.unescaped(storedKey)
    switch reader {
    case .code(let index, let keyType):
      // What such code writes is not the macro's, and so must lose the mark.
      return index.wasAsked(storedKey, at: position) || keyType?.init(stringValue: key) != nil
        || key == StoredNames.writtenByMacro
    case .layout(let layout, let caseIndex, _):
      if layout.unknownFieldsSlot != nil, key != StoredNames.writtenByMacro { return true }
      guard let slot = slot(forKey: key, in: layout)?.slot else { return layout.ignoredKeys.contains(key) }
      return slot >= layout.fields.count || layout.uses(slot: slot, inCase: caseIndex)
    }
  }
}
