import ArchiveKit
import References

/// An encoder and decoder with sample contacts to time them on. The initialiser checks that the contacts round-trip.
struct Coder {
  let data: Data
  let encode: () throws -> Void
  let decode: () throws -> Void
  let decodingHeap: () throws -> (peak: Int, result: Int)

  init<Model: ContactModel>(
    _ count: Int, encode: @escaping ([Model]) throws -> Data, decode: @escaping (Data) throws -> [Model]
  ) throws {
    let models = (0..<count).map { Model(PlainContact(number: $0)) }
    let data = try encode(models)
    check(try decode(data).map(\.plain) == models.map(\.plain))
    self.data = data
    self.encode = { _ = try encode(models) }
    self.decode = { check(try decode(data).count == count) }
    decodingHeap = { try heap { try decode(data) } }
  }

  static func ours<Model: ContactModel>(_: Model.Type, _ count: Int, format: ArchiveFormat = .binary) throws -> Coder {
    try Coder(count, encode: Archiver(format: format).encode) { try Unarchiver().decode([Model].self, from: $0) }
  }

  static func json(_ count: Int) throws -> Coder {
    try Coder(count, encode: JSONEncoder().encode) { try JSONDecoder().decode([PlainContact].self, from: $0) }
  }

  static func foundation(_ count: Int) throws -> Coder {
    try Coder(count) {
      try NSKeyedArchiver.archivedData(withRootObject: $0, requiringSecureCoding: true)
    } decode: {
      try NSKeyedUnarchiver.unarchivedObject(ofClasses: [NSArray.self, CodingContact.self], from: $0)
        as? [CodingContact] ?? []
    }
  }
}

/// How many times as fast each kind of model should be. `macro` and `codable` are compared with Foundation's JSON
/// coders, and `handWritten` with its keyed archiver.
private struct Targets {
  let macro: Double
  var codable: Double?
  var handWritten: Double?

  /// The targets for encoding, by the number of contacts.
  static let encoding = [1: Targets(macro: 6), 10_000: Targets(macro: 12, codable: 4, handWritten: 60)]
  static let decoding = [1: Targets(macro: 5), 10_000: Targets(macro: 10, codable: 3, handWritten: 5)]
}

/// Compares the coding of `count` contacts with Foundation's coders.
///
/// Foundation's archiver is left out above 10,000, since it takes quadratic time and needs minutes for 100,000 objects.
func measureCoding(count: Int) throws {
  let macro = try Coder.ours(Contact.self, count)
  let codable = try Coder.ours(PlainContact.self, count)
  let hand = try Coder.ours(CodingContact.self, count)
  let json = try Coder.json(count)
  let foundation = try count <= 10_000 ? Coder.foundation(count) : nil
  Table.start("\(count.formatted()) \(count == 1 ? "contact" : "contacts")")
  for (verb, work, keyed, plain, targets) in [
    ("encode", \Coder.encode, "NSKeyedArchiver", "JSONEncoder", Targets.encoding[count]),
    ("decode", \Coder.decode, "NSKeyedUnarchiver", "JSONDecoder", Targets.decoding[count]),
  ] {
    let times = try race(
      macro[keyPath: work], codable[keyPath: work], hand[keyPath: work], json[keyPath: work],
      foundation?[keyPath: work] ?? {}, seconds: count == 1 ? 2 : 12)
    Table.faster("`@Archivable` \(verb)", times[0], than: plain, times[3], atLeast: targets?.macro)
    Table.faster("`Codable` \(verb)", times[1], than: plain, times[3], atLeast: targets?.codable)
    guard foundation != nil, case let theirs = times[4] else { continue }
    Table.faster("`@Archivable` \(verb)", times[0], than: keyed, theirs)
    Table.faster("`NSSecureCoding` \(verb)", times[2], than: keyed, theirs, atLeast: targets?.handWritten)
  }
  guard count > 1 else { return }
  for (name, coder) in [("@Archivable", macro), ("Codable", codable), ("NSSecureCoding", hand)] {
    let size = Double(coder.data.count)
    let memory = try coder.decodingHeap()
    if let foundation, name != "Codable" {
      Table.cost(
        "`\(name)` size", size, over: "NSKeyedArchiver", Double(foundation.data.count), atMost: 1, unit: Table.size)
    }
    Table.cost(
      "`\(name)` decode, peak memory beyond the result", Double(memory.peak - memory.result), over: "the archive", size,
      atMost: 2, unit: Table.size)
  }
}

/// Compares the coding of one value with JSON. The value is the root of its archive, as it is in a store.
func measureRecord<Value: Codable & Equatable>(_ name: String, _ value: Value, atLeast target: Double? = nil) throws {
  let archive = try Archiver().encode(value)
  let json = try JSONEncoder().encode(value)
  check(try Unarchiver().decode(Value.self, from: archive) == value)
  check(try JSONDecoder().decode(Value.self, from: json) == value)
  let archiver = Archiver()
  let encoder = JSONEncoder()
  let encoding = try race({ _ = try archiver.encode(value) }, { _ = try encoder.encode(value) }, seconds: 1)
  Table.faster("\(name), encode", encoding[0], than: "JSONEncoder", encoding[1], atLeast: target)
  let unarchiver = Unarchiver()
  let decoder = JSONDecoder()
  let decoding = try race(
    { _ = try unarchiver.decode(Value.self, from: archive) }, { _ = try decoder.decode(Value.self, from: json) },
    seconds: 1)
  Table.faster("\(name), decode", decoding[0], than: "JSONDecoder", decoding[1], atLeast: target)
}

func measureParsing() throws {
  Table.start("Parsing to a plist tree")
  let corpus = ProcessInfo.processInfo.environment["ARCHIVEKIT_CORPUS"] ?? "../shared/corpus"
  var archives = [("10,000 contacts", try Coder.ours(Contact.self, 10_000).data, Double?(2))]
  if let real = FileManager.default.contents(atPath: corpus + "/restkit/Data_Model.xcdatamodel-elements") {
    archives.append(("RestKit's Core Data model", real, nil))
  } else {
    Table.row("The corpus is absent, so the real archive is skipped")
  }
  for (name, archive, target) in archives {
    let tree = try PlistValue(data: archive)
    guard case .array(let objects) = tree["$objects"] else { return check(false) }
    for format in ArchiveFormat.allCases {
      let data = try DataFormat(detecting: archive) == .binary && format == .binary ? archive : tree.encoded(as: format)
      check(try PlistValue(data: data) == tree)
      let times = try race(
        { _ = try PlistValue(data: data) },
        { check(data.withUnsafeBytes { ref_plist_parse($0.baseAddress, $0.count) } == objects.count) })
      Table.faster(
        "\(name), \(format), \(Table.size(Double(data.count)))", times[0], than: "libplist", times[1],
        atLeast: target.map { format == .binary ? 2 * $0 : $0 })
    }
  }
}

func measureScaling() throws {
  Table.start("Ten times the objects", columns: "Case | 100,000 contacts | 10,000 | Ratio | Target")
  for format in ArchiveFormat.allCases {
    let large = try Coder.ours(Contact.self, 100_000, format: format)
    let small = try Coder.ours(Contact.self, 10_000, format: format)
    let times = try race(large.encode, small.encode, large.decode, small.decode, seconds: 4)
    Table.cost("Encode, \(format)", times[0], over: "", times[1], atMost: 14)
    Table.cost("Decode, \(format)", times[2], over: "", times[3], atMost: 14)
    try Table.cost(
      "Encode, \(format), peak memory", Double(heap(large.encode).peak), over: "", Double(heap(small.encode).peak),
      atMost: 14, unit: Table.size)
    try Table.cost(
      "Decode, \(format), peak memory", Double(large.decodingHeap().peak), over: "", Double(small.decodingHeap().peak),
      atMost: 14, unit: Table.size)
  }
}
