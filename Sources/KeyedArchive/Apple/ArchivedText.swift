/// An `NSAttributedString`, with all its attributes.
public struct ArchivedText: Sendable, Hashable, Codable {
  /// A stretch of text with the same attributes throughout.
  public struct Run: Sendable, Hashable {
    /// Its characters.
    public var text: String
    /// The attribute `NSFont`.
    public var font: ArchivedFont?
    /// The attribute `NSColor`.
    public var color: ArchivedColor?
    /// The attribute `NSBackgroundColor`.
    public var backgroundColor: ArchivedColor?
    /// The attribute `NSLink`.
    public var link: URL?
    /// All others by name, such as `NSParagraphStyle`.
    public var otherAttributes: [String: ArchivedValue] = [:]

    /// Creates a run.
    public init(_ text: String, font: ArchivedFont? = nil, color: ArchivedColor? = nil, link: URL? = nil) {
      self.text = text
      self.font = font
      self.color = color
      self.link = link
    }
  }

  /// The text, piece by piece. Empty runs are not stored.
  public var runs: [Run]
  /// The class, and the fields of a subclass such as `NSTextStorage`.
  private var stored = KeptObject(ancestry: ["NSAttributedString"])

  /// The text without its attributes.
  public var string: String { runs.map(\.text).joined() }

  /// Creates a text.
  public init(runs: [Run]) { self.runs = runs }

  /// Reads it from archive data.
  public init(from decoder: any Decoder) throws { self = try Archived(from: decoder).wrappedValue }

  /// Writes it as archive data.
  public func encode(to encoder: any Encoder) throws { try Archived(wrappedValue: self).encode(to: encoder) }
}

extension ArchivedText: BuiltInArchiving {
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan { ArchivedTextPlan(&builder) }

  fileprivate init(_ node: Node, in session: DecodingSession) throws {
    let reader = session.reader
    guard try reader.ancestry(of: node).contains(where: { $0.hasSuffix("AttributedString") }) else {
      throw reader.mismatch(node, expected: "an attributed string")
    }
    let (plain, stretches) = try reader.attributeRuns(of: node)
    let units = Array(plain.utf16)
    var tables: [Int32: Run] = [:]
    var start: Int = 0
    runs = []
    for (range, table) in stretches {
      // A run cannot end between the halves of a character.
      let end = range.upperBound + (units.dropFirst(range.upperBound).first.map(UTF16.isTrailSurrogate) == true ? 1 : 0)
      guard end > start else { continue }
      var run = try table.map { try tables[$0.object.index] ?? Run(attributes: $0, in: session) } ?? Run("")
      if let table { tables[table.object.index] = run }
      try reader.charge(values: 4 + run.otherAttributes.count)
      run.text = String(decoding: units[start..<end], as: UTF16.self)
      start = end
      runs.append(run)
    }
    stored = try StoredFields(node, in: session).kept(except: ["NSString", "NSAttributes", "NSAttributeInfo"])
  }

  fileprivate func encode(in session: EncodingSession) throws -> Reference {
    try stored.encode(in: session) { sink in
      var tables: [[String: Any]] = []
      var places: [Run: Int] = [:]
      var info: [Int] = []
      for var run in runs where !run.text.isEmpty {
        let length = exchange(&run.text, with: "").utf16.count
        // Looked up once, since attributes with a NaN are not equal to themselves.
        let place = places[run] ?? tables.count
        if place == tables.count {
          places[run] = place
          tables.append(run.attributes)
        }
        info += [length, place]
        session.audit?.expect(values: run.otherAttributes.count)
      }
      try sink.put("NSString", string)
      guard !info.isEmpty else { return }
      try sink.put("NSAttributes", tables)
      session.put("NSAttributeInfo", try session.packed(info))
    }
  }
}

extension ArchivedText.Run {
  /// An attribute of a known name with a value of another class stays among the others.
  fileprivate init(attributes node: Node, in session: DecodingSession) throws {
    let reader = session.reader
    self.init("")
    let entries = try reader.entries(of: node)
    for (position, name) in try reader.texts(of: entries.keys).enumerated() {
      do {
        let value = try reader.element(position, of: entries.values)
        switch (name, try ArchivedText.ownAttribute(value, in: session)) {
        case ("NSFont", let font as ArchivedFont): self.font = font
        case ("NSColor", let color as ArchivedColor): self.color = color
        case ("NSBackgroundColor", let color as ArchivedColor): backgroundColor = color
        case ("NSLink", let url as URL): link = url
        case ("NSLink", _) where try value.isString && URL(string: reader.string(value)) != nil:
          link = try URL(value, in: session)
        default: otherAttributes[name] = try ArchivedValue(value, in: session)
        }
      } catch {
        throw ArchiveError.inside("NSAttributes." + name.prefix(100), error)
      }
    }
  }

  fileprivate var attributes: [String: Any] {
    let known: [String: Any?] = [
      "NSFont": font, "NSColor": color, "NSBackgroundColor": backgroundColor, "NSLink": link,
    ]
    return known.compactMapValues { $0 }.merging(otherAttributes.mapValues { $0 }) { own, _ in own }
  }
}

/// `@unchecked Sendable` because a plan never changes once built; see `AnyPlan`.
private final class ArchivedTextPlan: Plan<ArchivedText>, @unchecked Sendable {
  override init(_ builder: inout PlanBuilder) {
    super.init(&builder)
    foundationClass = FoundationClass(.attributedString)
  }

  override func encode(_ value: ArchivedText, to session: EncodingSession) throws -> Reference {
    try value.encode(in: session)
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> ArchivedText {
    try ArchivedText(node, in: session)
  }
}
