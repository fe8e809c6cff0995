import ArchiveKit
@_spi(Testing) import KeyedArchive

/// The parsers under fuzzing. Each takes any bytes, and may only succeed or throw an `ArchiveError`.
package enum FuzzTarget: String, CaseIterable, Sendable {
  case plist, text, graph, archivable, fast, codable, handWritten, apple, foundation, zlib, checked
  #if Encryption
    case encrypted
  #endif

  package struct Finding: Error {
    let description: String
  }

  private static let limits = ArchiveLimits(maxSize: 4 << 20, maxExpansion: 20_000)
  package static let unarchiver = Unarchiver(
    allowing: [FuzzBranch.self, FuzzKind.self, URL.self, NSSet.self], limits: limits)

  /// Sound inputs to start from.
  package func seeds() throws -> [Data] {
    switch self {
    case .plist:
      return try Self.graph.seeds() + [
        Data(#"/* c */ { a = (1, "b\U00e9", <0f>, <*D2001-01-01 00:00:00 +0100>, <[aGk=]>); }"#.utf8),
        Data(#"<array><dict ID="1"><key>a</key><string ID="2">b</string></dict><dict IDREF="1"/></array>"#.utf8),
      ]
    case .graph: return try [Self.archivable, .codable, .handWritten].flatMap { try $0.seeds().prefix(2) }
    case .archivable: return try ArchiveFormat.allCases.map { try Archiver(format: $0).encode(FuzzNode.sample()) }
    case .text: return ["plain words, café, слова, 言葉, 🎉 and plain words again".data(using: .utf16BigEndian) ?? Data()]
    case .fast: return try [Archiver().encode(FuzzBinder.samples())]
    case .codable:
      return try ArchiveFormat.allCases.map { try Archiver(format: $0).encode([FuzzRecord()]) } + [
        PropertyListEncoder().encode([FuzzRecord()])
      ]
    case .handWritten: return try ArchiveFormat.allCases.map { try Archiver(format: $0).encode(FuzzObject.sample()) }
    case .apple: return try ArchiveFormat.allCases.map { try Archiver(format: $0).encode(FuzzStyle.sample()) }
    case .foundation: return try ArchiveFormat.allCases.map { try Archiver(format: $0).encode(FuzzFoundation.sample()) }
    default:
      let base = MemoryStore()
      return try Self.codable.seeds().compactMap {
        try layer(over: base).saveData($0, forKey: "k")
        return base.read("k")?.data
      }
    }
  }

  /// Returns whether the input was accepted.
  @discardableResult
  package func run(_ data: Data) throws -> Bool {
    do {
      try parse(data)
      return true
    } catch is ArchiveError {
      return false
    }
  }

  private func parse(_ data: Data) throws {
    switch self {
    case .plist:
      let value = try PlistValue(data: data, limits: Self.limits)
      try Self.checkRewriting(value, isExactInXML: Self.hasWholeSeconds(value)) {
        try $0.encoded(as: $1, limits: Self.limits)
      } read: {
        try PlistValue(data: $0)
      }
    case .graph:
      let graph = try ArchiveGraph(data: data, limits: Self.limits)
      for id in graph.objectIDs { _ = try graph.node(.uid(id)) }
      try Self.checkRewriting(graph, isExactInXML: Self.hasWholeSeconds(PlistValue(data: data))) {
        try $0.encoded(as: $1, limits: Self.limits)
      } read: {
        try ArchiveGraph(data: $0)
      }
    case .archivable: try Self.checkReloading(FuzzNode.self, from: data)
    case .text: try Self.checkText(utf16: data)
    case .fast:
      // The fast path must not take what the general one refuses under the lowest limits.
      let lowest = ArchiveLimits(maxSize: data.count, maxDepth: 0, maxObjectDepth: 0, maxExpansion: 0)
      _ = try Self.decodeBothWays([FuzzBinder].self, from: data, by: Unarchiver(limits: lowest))
      try Self.checkReloading([FuzzBinder].self, from: data, by: Unarchiver(limits: Self.limits))
    case .codable: try Self.checkReloading([FuzzRecord].self, from: data)
    case .handWritten: try Self.checkReloading(FuzzObject.self, from: data)
    case .apple: try Self.checkReloading(FuzzStyle.self, from: data)
    case .foundation: try Self.checkReloading(FuzzFoundation.self, from: data)
    default:
      let base = MemoryStore()
      try base.apply(StoreBatch(changes: [.init(key: "k", data: data)]))
      _ = try layer(over: base).loadData(forKey: "k")
    }
  }

  /// Nil if it does not load. Neither the fast path nor a template may change what is read.
  package static func decodeBothWays<Model>(_ type: Model.Type, from data: Data, by unarchiver: Unarchiver = unarchiver)
    throws -> Model?
  {
    // This is read like `bplist00`, but matches no template.
    let plain = data.starts(with: "bplist00".utf8) ? Data("bplist01".utf8) + data.dropFirst(8) : data
    let general = try? unarchiver.generalOnly.decode(type, from: data)
    let expected = try general.flatMap(encodeBothWays)
    guard try (try? unarchiver.decode(type, from: plain)).flatMap(encodeBothWays) == expected else {
      throw Finding(description: "a template changed what was read")
    }
    guard let fast = try? unarchiver.fastOnly.decode(type, from: data) else { return general }
    guard general != nil, try encodeBothWays(fast) == expected else {
      throw Finding(description: "the fast path changed what was read")
    }
    return fast
  }

  /// Nil if it cannot be archived. Where the fast path writes a value, it must give the bytes of the general one.
  package static func encodeBothWays<Model>(_ model: Model) throws -> Data? {
    let general = try? Archiver().generalOnly.encode(model)
    guard let fast = try? Archiver().fastOnly.encode(model), fast != general else { return general }
    throw Finding(description: "the fast path changed what was written")
  }

  /// Compares the conversion of text in both directions with the standard library's.
  package static func checkText(utf16 bytes: Data) throws {
    let units = stride(from: 1, to: bytes.count, by: 2).map { UInt16(bytes[$0 - 1]) << 8 | UInt16(bytes[$0]) }
    let expected = String(decoding: units, as: UTF16.self)
    let text = try PlistValue(data: plist(ofUTF16: units)).string
    guard text?.utf8.elementsEqual(expected.utf8) == true else { throw Finding(description: "text was read wrongly") }
    guard !expected.utf8.allSatisfy({ $0 < 0x80 }) else { return }
    let stored = expected.utf16.flatMap { [UInt8($0 >> 8), UInt8($0 & 0xFF)] }
    let written = try PlistValue.string(expected).encoded(as: .binary)
    guard written.firstRange(of: stored) != nil, try PlistValue(data: written) == .string(expected) else {
      throw Finding(description: "text was written wrongly")
    }
  }

  private static func plist(ofUTF16 units: [UInt16]) -> Data {
    func bigEndian(_ number: Int, width: Int) -> [UInt8] {
      (0..<width).reversed().map { UInt8(truncatingIfNeeded: number >> (8 * $0)) }
    }
    let objects = Array("bplist00".utf8) + [0x6F, 0x12] + bigEndian(units.count, width: 4)
    let text = units.flatMap { bigEndian(Int($0), width: 2) }
    let trailer = [0x0101, 1, 0, objects.count + text.count].flatMap { bigEndian($0, width: 8) }
    return Data(objects + text + [8] + trailer)
  }

  /// Whatever loads can be saved, and that loads again.
  private static func checkReloading<Model>(_ type: Model.Type, from data: Data, by unarchiver: Unarchiver = unarchiver)
    throws
  {
    let model = try decodeBothWays(type, from: data, by: unarchiver) ?? unarchiver.decode(type, from: data)
    do {
      var generous = unarchiver
      generous.limits = ArchiveLimits()
      _ = try generous.decode(type, from: Archiver().encode(model))
    } catch {
      throw Finding(description: "a value that loaded did not survive saving: \(error)")
    }
  }

  private static func checkRewriting<Value: Equatable>(
    _ value: Value, isExactInXML: Bool, write: (Value, ArchiveFormat) throws -> Data, read: (Data) throws -> Value
  ) throws {
    for format in ArchiveFormat.allCases {
      let written = try write(value, format)
      let isExact = format == .binary || isExactInXML
      guard let copy = try? read(written), try isExact ? copy == value : write(copy, format) == written else {
        throw Finding(description: "a value did not survive \(format)")
      }
    }
  }

  /// XML drops fractions of a second.
  private static func hasWholeSeconds(_ value: PlistValue) -> Bool {
    switch value {
    case .date(let date): date.timeIntervalSinceReferenceDate.rounded() == date.timeIntervalSinceReferenceDate
    case .array(let members): members.allSatisfy(hasWholeSeconds)
    case .dictionary(let dictionary): dictionary.values.allSatisfy(hasWholeSeconds)
    default: true
    }
  }

  private func layer(over base: MemoryStore) throws -> Archives {
    var backends: BackendRegistry = [.zlib, .checked, Backend(scheme: "base", summary: "") { _ in base }]
    #if Encryption
      if self == .encrypted {
        backends = backends.adding(.encrypted(keys: [try EncryptionKey(bytes: Data(count: 32))]))
      }
    #endif
    return try Archives(url: rawValue + "+base:?max_size=4000000", backends: backends)
  }
}

extension Archiver {
  /// It throws for a value that the fast path declines.
  package var fastOnly: Archiver { taking(.fast) }
  package var generalOnly: Archiver { taking(.general) }

  private func taking(_ paths: CodingPaths) -> Archiver {
    var archiver = self
    archiver.paths = paths
    return archiver
  }
}

extension Unarchiver {
  /// It throws for an archive that the fast path declines.
  package var fastOnly: Unarchiver { taking(.fast) }
  package var generalOnly: Unarchiver { taking(.general) }

  private func taking(_ paths: CodingPaths) -> Unarchiver {
    var unarchiver = self
    unarchiver.paths = paths
    return unarchiver
  }
}
