/// Records, during a decode, which stored objects and dictionaries may have keys that the model did not read, and what
/// read them. ``LeftoverCollector`` uses this at the end of the decode.
final class Readings {
  /// The code that read a stored object or dictionary.
  enum Reader {
    /// The macro's generated code. For an enum, `caseIndex` is the position of the stored case.
    case layout(RecordLayout, caseIndex: Int?, isCurrentVersion: Bool)
    /// An `init(from:)` with this key type, or an `init(coder:)` if `keyType` is nil.
    case code(KeyIndex, keyType: (any CodingKey.Type)?)
  }

  /// The details, which are allocated only once a stored value has unread keys, a migration or an unknown class.
  final class Findings {
    /// Maps a stored value's plist index to the code that read it. One value can be read in several ways, and a key
    /// counts as known if any `Reader` knows it.
    fileprivate(set) var readers: [Int32: [Reader]] = [:]
    /// The plist indexes of the values on which a migration ran.
    var migrated: Set<Int32> = []
    /// See ``Leftovers/extendedCases``.
    var extendedCases: Set<Int> = []
    /// The UIDs of the class descriptions whose objects were read as one of their superclasses.
    var unknownClasses: Set<Int> = []
    /// Maps the UID of a class description to its class names. They are cached so that all objects of a class share one
    /// array.
    var ancestries: [Int: [String]] = [:]
  }

  private let reader: ArchiveReader
  private let objects: ObjectTable
  private(set) var findings: Findings?
  /// The plist indexes of the objects and dictionaries in which every key was read, by a keyed container or as a
  /// dictionary.
  private(set) var fullyRead = Buffer<Int32>()
  var callerKeepsLeftovers = false
  /// Whether an `@Archivable` subclass of `NSObject` was created. A hand-written class may read such objects too, so
  /// their stored forms may have to be kept.
  var hasMadeNSObjects = false
  private var keptFieldsCount = 0

  init(_ reader: ArchiveReader, objects: ObjectTable) {
    self.reader = reader
    self.objects = objects
  }

  func reset() {
    findings = nil
    fullyRead.truncate(to: 0)
    hasMadeNSObjects = false
    keptFieldsCount = 0
  }

  /// Whether unread keys are worth recording, because an object or the caller could carry them to the next save.
  @inline(__always)
  var isNoting: Bool { reader.isOpen && (callerKeepsLeftovers || !objects.isEmpty) }

  /// How many stored values so far have had unknown fields that will be written again.
  var recordsWithUnknownFields: Int { keptFieldsCount + (findings?.readers.count ?? 0) }

  /// Counts a value whose unknown fields are kept by its own ``UnknownFields`` property.
  func noteKeptFields() { keptFieldsCount += 1 }

  func noteMigration(of record: Int32) {
    if isNoting { startedFindings.migrated.insert(record) }
  }

  func noteUnknownClass(_ classUID: Int) { startedFindings.unknownClasses.insert(classUID) }

  @inline(never)
  func note(_ node: Node, readBy record: _FieldReader) throws {
    guard isNoting else { return }
    let layout = record.layout
    let isCurrent = try record.hasCurrentVersions()
    let caseIndex = try record.storedCaseName().flatMap(layout.caseIndex)
    startedFindings.readers[node.object.index, default: []].append(
      .layout(layout, caseIndex: caseIndex, isCurrentVersion: isCurrent))
  }

  @inline(__always)
  func note(_ node: Node, readThrough index: KeyIndex, keyedBy keyType: (any CodingKey.Type)?) {
    if index.askedCount < index.keys.count {
      startedFindings.readers[node.object.index, default: []].append(.code(index, keyType: keyType))
    } else {
      fullyRead.append(node.object.index)
    }
  }

  /// Records that a dictionary was decoded whole. None of its keys is then unknown, even if a `Decodable` also reads it
  /// through a keyed container.
  @inline(__always)
  func noteFullReading(of node: Node) {
    if isNoting { fullyRead.append(node.object.index) }
  }

  /// Runs an `init(from:)`, and forgets what it read of `node` if it throws. The initialiser has then made no value, so
  /// its unread keys mean nothing.
  @inline(__always)
  func forgettingFailedReadings<Value>(of node: Node, _ decode: () throws -> Value) rethrows -> Value {
    let earlier = findings?.readers[node.object.index]
    do {
      return try decode()
    } catch {
      findings?.readers[node.object.index] = earlier
      throw error
    }
  }

  private var startedFindings: Findings {
    let started = findings ?? Findings()
    findings = started
    return started
  }
}
