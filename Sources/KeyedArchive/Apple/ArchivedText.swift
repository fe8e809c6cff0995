/// A stored `NSAttributedString` with all its attributes, usable without AppKit or UIKit.
public struct ArchivedText: Sendable, Hashable, Codable {
  /// A stretch of text with the same attributes throughout.
  public struct Run: Sendable, Hashable {
    /// The run's characters.
    public var text: String
    /// The run's font, stored as the attribute `NSFont`.
    public var font: ArchivedFont?
    /// The run's text colour, stored as the attribute `NSColor`.
    public var color: ArchivedColor?
    /// The run's background colour, stored as the attribute `NSBackgroundColor`.
    public var backgroundColor: ArchivedColor?
    /// The URL that the run links to, stored as the attribute `NSLink`.
    public var link: URL?
    /// All other attributes by name, such as `NSParagraphStyle`.
    public var otherAttributes: [String: ArchivedValue] = [:]

    /// Creates a run.
    public init(_ text: String, font: ArchivedFont? = nil, color: ArchivedColor? = nil, link: URL? = nil) {
      self.text = text
      self.font = font
      self.color = color
      self.link = link
    }
  }

  /// The runs that make up the text, in order. Empty runs are not stored.
  public var runs: [Run]
  /// The stored class, and any additional fields of a subclass such as `NSTextStorage`.
  private var stored = KeptObject(ancestry: ["NSAttributedString"])

  /// The text without its attributes.
  ///
  /// - Complexity: O(*n*) in the length of the text, on each access.
  public var string: String { runs.map(\.text).joined() }

  /// Creates an attributed text from its runs.
  public init(runs: [Run]) { self.runs = runs }

  /// Decodes a text that `encode(to:)` wrote.
  ///
  /// - Throws: The decoder's errors, or an error if the stored value is not a valid attributed string.
  /// - Complexity: O(*n*) in the size of the text and its attributes.
  public init(from decoder: any Decoder) throws { self = try Archived(from: decoder).wrappedValue }

  /// Encodes the text as ``Archived`` does: within the graph under ``Archiver``, and as archive data for other
  /// encoders.
  ///
  /// - Throws: The encoder's errors, or an ``ArchiveError`` if the text cannot be archived.
  /// - Complexity: O(*n*) in the size of the text and its attributes.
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
      // If the run would end in the middle of a surrogate pair, extend it by one unit.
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
        // Look the run up only once. Attributes with a NaN are not equal to themselves, so a second lookup could fail.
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
  /// Reads a dictionary of attributes. One with a known name but a value of an unexpected class goes in
  /// `otherAttributes`.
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

/// The plan for `ArchivedText`. `@unchecked Sendable` is safe because a plan never changes once built; see `AnyPlan`.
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
