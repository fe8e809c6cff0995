/// Which keys of which records the model has read, as far as that may be fewer than they have.
final class Readings {
  enum Reader {
    /// The macro's code. `caseIndex` is that of an enum's stored case.
    case layout(RecordLayout, caseIndex: Int?, isCurrentVersion: Bool)
    /// An `init(from:)` with these coding keys, or an `init(coder:)`.
    case code(KeyIndex, keyType: (any CodingKey.Type)?)
  }

  /// What is known once some record has had more than was read.
  final class Findings {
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

  private let reader: ArchiveReader
  private let objects: ObjectTable
  private(set) var findings: Findings?
  /// The records of which a keyed container has been asked for every key.
  private(set) var fullyRead = Buffer<Int32>()
  var callerKeepsLeftovers = false
  /// Foundation's readers may depend on the forms of such objects.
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

  /// Whether anything could carry unknown fields to the next save: an object, or the caller.
  @inline(__always)
  var isNoting: Bool { reader.isOpen && (callerKeepsLeftovers || !objects.isEmpty) }

  /// How many have been met so far whose unknown fields will be written again.
  var recordsWithUnknownFields: Int { keptFieldsCount + (findings?.readers.count ?? 0) }

  /// For a record with unknown fields that its own ``UnknownFields`` property keeps.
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

  /// For a dictionary that is read as one. A `Decodable` may also look at it as a record.
  @inline(__always)
  func noteFullReading(of node: Node) {
    if isNoting { fullyRead.append(node.object.index) }
  }

  /// Runs an `init(from:)`. One that fails has made no value, and so has left nothing unread.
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
