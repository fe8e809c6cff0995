/// A Swift value type that is stored as an object of a Foundation class, as `Date` is stored as an `NSDate`.
protocol FoundationValue: BuiltInArchiving {
  static var family: FoundationClass.Family { get }
  /// Reads the value from an object whose class is in `family`.
  init(stored node: Node, in reader: ArchiveReader) throws
  /// Reads the value from any other form, such as the one in a plain plist or the one that `Codable` writes.
  init(plain node: Node, in session: DecodingSession) throws
  func putFields(in writer: ArchiveWriter) throws
}

extension FoundationValue {
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan { FoundationValuePlan<Self>(&builder) }

  init(_ node: Node, in session: DecodingSession) throws {
    let isStored = try session.reader.foundationClass(of: node)?.family == Self.family
    self = isStored ? try Self(stored: node, in: session.reader) : try Self(plain: node, in: session)
  }

  init(plain node: Node, in session: DecodingSession) throws { try self.init(decoding: node, in: session) }

  init(decoding node: Node, in session: DecodingSession) throws {
    guard let decodable = Self.self as? any Decodable.Type, try !session.reader.isModelObject(node),
      let value = try decodable.init(from: ValueDecoder(session: session, node: node)) as? Self
    else { throw session.reader.mismatch(node, expected: "\(Self.self)") }
    self = value
  }

  static var invalid: ArchiveError { .malformed("the stored \(Self.self) is not valid") }
}

/// The plan for a `FoundationValue`. `@unchecked Sendable` is safe because a plan never changes once built; see
/// `AnyPlan`.
class FoundationValuePlan<Value: FoundationValue>: Plan<Value>, @unchecked Sendable {
  override init(_ builder: inout PlanBuilder) {
    super.init(&builder)
    foundationClass = FoundationClass(Value.family)
  }

  override func encode(_ value: Value, to session: EncodingSession) throws -> Reference {
    try session.object(FoundationClass(Value.family)) { try value.putFields(in: session) }
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Value { try Value(node, in: session) }
}

/// The plan for `Date`, which adds the fast path. `@unchecked Sendable` is safe because a plan never changes once
/// built.
final class DatePlan: FoundationValuePlan<Date>, @unchecked Sendable {
  override func storedForm(in builder: inout FormTable.Builder) -> StoredForm {
    .date(shape: builder.shape(of: .date, keys: ["NS.time"]))
  }

  override func write(_ value: Date, as role: FastWriter.Role, to writer: FastWriter) throws -> Leaf {
    try writer.object(FoundationClass(.date)) { value.putFields(in: writer) }.leaf
  }

  override func read(_ token: Token, from tape: BorrowedValue<Tape>) -> Date {
    Date(timeIntervalSinceReferenceDate: token.double)
  }
}

/// The plan for `UUID`, which adds the fast path. `@unchecked Sendable` is safe because a plan never changes once
/// built.
final class UUIDPlan: FoundationValuePlan<UUID>, @unchecked Sendable {
  override func storedForm(in builder: inout FormTable.Builder) -> StoredForm {
    .uuid(shape: builder.shape(of: .uuid, keys: ["NS.uuidbytes"]))
  }

  override func write(_ value: UUID, as role: FastWriter.Role, to writer: FastWriter) throws -> Leaf {
    try writer.object(FoundationClass(.uuid)) { value.putFields(in: writer) }.leaf
  }

  override func read(_ token: Token, from tape: BorrowedValue<Tape>) -> UUID { tape.value.uuid(token) }
}

/// The plan for `Data`, which is stored as plist data. `@unchecked Sendable` is safe because a plan never changes once
/// built.
final class DataPlan: Plan<Data>, @unchecked Sendable {
  override var isFoundationValue: Bool { true }

  override func encode(_ value: Data, to session: EncodingSession) throws -> Reference {
    try session.box(session.data(value))
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Data { try session.reader.data(node) }

  override func storedForm(in builder: inout FormTable.Builder) -> StoredForm { .data }

  override func write(_ value: Data, as role: FastWriter.Role, to writer: FastWriter) throws -> Leaf {
    try writer.box(writer.data(value)).leaf
  }

  override func read(_ token: Token, from tape: BorrowedValue<Tape>) -> Data { tape.value.data(token) }
}

extension Data: BuiltInArchiving {
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan { DataPlan(&builder) }
}

extension Date: FoundationValue {
  static var family: FoundationClass.Family { .date }

  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan { DatePlan(&builder) }

  init(stored node: Node, in reader: ArchiveReader) throws {
    self.init(timeIntervalSinceReferenceDate: try reader.double(reader.requiredField("NS.time", of: node)))
  }

  init(plain node: Node, in session: DecodingSession) throws {
    guard node.kind == .date else { throw session.reader.mismatch(node, expected: "a date") }
    self.init(timeIntervalSinceReferenceDate: session.reader.plist.real(node.object))
  }

  func putFields(in writer: ArchiveWriter) {
    writer.put("NS.time", writer.plist.real(timeIntervalSinceReferenceDate))
  }
}

extension URL: FoundationValue {
  static var family: FoundationClass.Family { .url }

  init(stored node: Node, in reader: ArchiveReader) throws {
    // Equal URLs share one stored string. Cache the URL for a long string, since parsing it each time would use up the
    // reader's budget.
    if try reader.field("NS.base", of: node)?.kind == .null, let text = try reader.field("NS.relative", of: node),
      text.isString, text.object.count >= 64
    {
      self = try reader.shared(text, in: reader.longURLs) { try URL(resolving: [reader.string(text)], in: reader) }
      return
    }
    var parts: [String] = []
    var next: Node? = node
    while let current = next, current.kind != .null {
      guard parts.count < 32, try reader.foundationClass(of: current)?.family == .url else { throw Self.invalid }
      parts.append(try reader.string(reader.requiredField("NS.relative", of: current)))
      next = try reader.field("NS.base", of: current)
    }
    try self.init(resolving: parts, in: reader)
  }

  init(plain node: Node, in session: DecodingSession) throws {
    let reader = session.reader
    guard !node.isString else {
      try self.init(resolving: [reader.string(node)], in: reader)
      return
    }
    var parts: [String] = []
    var next: Node? = node
    while let current = next {
      guard parts.count < 32, let relative = try reader.member("relative", of: current) else {
        throw reader.mismatch(current, expected: "a URL")
      }
      parts.append(try reader.string(relative))
      next = try reader.member("base", of: current)
    }
    try self.init(resolving: parts, in: reader)
  }

  /// Builds a URL from a chain of parts, in which each part is relative to the one after it.
  private init(resolving parts: [String], in reader: ArchiveReader) throws {
    var url: URL?
    for part in parts.reversed() {
      try reader.charge(values: part.utf8.count / 4)
      guard let resolved = Self.parsing(part, relativeTo: url) else { throw Self.invalid }
      url = resolved
    }
    guard let url else { throw Self.invalid }
    self = url
  }

  private static func parsing(_ text: String, relativeTo base: URL?) -> URL? {
    text.isEmpty ? URLComponents().url(relativeTo: base) : URL(string: text, relativeTo: base)
  }

  func putFields(in writer: ArchiveWriter) throws {
    guard Self.parsing(relativeString, relativeTo: baseURL) != nil else {
      throw ArchiveError(.unsupported, "Foundation cannot parse this URL's own text", remedy: "Store the text.")
    }
    let base = try baseURL.map { base in try writer.object(FoundationClass(.url)) { try base.putFields(in: writer) } }
    writer.put("NS.base", (base ?? writer.null).leaf)
    writer.put("NS.relative", try writer.string(relativeString).leaf)
  }
}

extension UUID: FoundationValue {
  static var family: FoundationClass.Family { .uuid }

  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan { UUIDPlan(&builder) }

  init(stored node: Node, in reader: ArchiveReader) throws {
    let bytes = try reader.data(reader.requiredField("NS.uuidbytes", of: node))
    guard bytes.count == 16 else { throw Self.invalid }
    self = ByteView.lending(bytes) { $0.uuid }
  }

  func putFields(in writer: ArchiveWriter) {
    writer.put("NS.uuidbytes", ByteView.lending(self) { writer.plist.data($0) })
  }
}

extension TimeZone: FoundationValue {
  static var family: FoundationClass.Family { .timeZone }

  /// Looks the zone up by its name. The stored rules are ignored, because Foundation parses them without validation.
  init(stored node: Node, in reader: ArchiveReader) throws {
    if try reader.followsSystem(node) {
      self = .autoupdatingCurrent
    } else {
      try self.init(validating: reader.string(reader.requiredField("NS.name", of: node)), in: reader)
    }
  }

  init(plain node: Node, in session: DecodingSession) throws {
    let reader = session.reader
    if try reader.member("autoupdating", of: node).map(reader.bool) == true {
      self = .autoupdatingCurrent
    } else {
      try self.init(validating: reader.string(reader.member("identifier", of: node) ?? node), in: reader)
    }
  }

  private init(validating name: String, in reader: ArchiveReader) throws {
    try reader.charge(values: 8)
    let isPlain =
      name.utf8.count <= 64 && name.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber || "/_+-:".contains($0)) }
    guard isPlain, !name.hasPrefix("/"), let zone = TimeZone(identifier: name) else {
      throw ArchiveError(.typeMismatch, "this system does not know the stored time zone")
    }
    self = zone
  }

  func putFields(in writer: ArchiveWriter) throws {
    guard TimeZone(identifier: identifier)?.secondsFromGMT() == secondsFromGMT() else {
      throw ArchiveError(.unsupported, "the time zone's name does not give its offset", remedy: "Store the offset.")
    }
    writer.put("NS.name", try writer.string(identifier).leaf)
    writer.put("NS.data", try writer.box(writer.data(Data())).leaf)
    if self == .autoupdatingCurrent { writer.put(StoredNames.autoupdating, writer.bool(true)) }
  }
}

extension Locale: FoundationValue {
  static var family: FoundationClass.Family { .locale }

  init(stored node: Node, in reader: ArchiveReader) throws {
    if try reader.followsSystem(node) {
      self = .autoupdatingCurrent
    } else {
      try self.init(named: reader.requiredField("NS.identifier", of: node), in: reader)
      if try reader.field(text: StoredNames.current, of: node) != nil, identifier == Self.current.identifier {
        self = .current
      }
    }
  }

  init(plain node: Node, in session: DecodingSession) throws { try self.init(named: node, in: session.reader) }

  private init(named node: Node, in reader: ArchiveReader) throws {
    if let kind: Int = try reader.member("current", of: node).map(reader.integer), kind == 1 || kind == 2 {
      self = kind == 1 ? .current : .autoupdatingCurrent
      return
    }
    let name = try reader.string(reader.member("identifier", of: node) ?? node)
    guard Self.isPlain(name) else { throw Self.invalid }
    try reader.charge(values: 8)
    self.init(identifier: name)
  }

  func putFields(in writer: ArchiveWriter) throws {
    guard Self.isPlain(identifier) else { throw ArchiveError(.unsupported, "the locale's identifier is not valid") }
    writer.put("NS.identifier", try writer.string(identifier).leaf)
    if self == .autoupdatingCurrent { writer.put(StoredNames.autoupdating, writer.bool(true)) }
    if self == .current, self != Locale(identifier: identifier) { writer.put(StoredNames.current, writer.bool(true)) }
  }

  private static func isPlain(_ identifier: String) -> Bool {
    identifier.utf8.count <= 156 && identifier.utf8.allSatisfy { (0x20..<0x7F).contains($0) }
  }
}

extension ArchiveReader {
  fileprivate func followsSystem(_ node: Node) throws -> Bool {
    try field(text: StoredNames.autoupdating, of: node).map(bool)
      ?? ["NSAutoLocale", "__NSLocalTimeZone"].contains(classUID(of: node).map(className))
  }
}
