extension AttributeScopes {
  /// The attributes of an ``ArchivedText``, apart from its links, which are Foundation's.
  public struct ArchivedAttributes: AttributeScope {
    /// The key of ``archivedFont``.
    public enum FontKey: AttributedStringKey {
      /// What it holds.
      public typealias Value = ArchivedFont
      /// Its name.
      public static let name = "ArchiveKit.font"
    }

    /// The key of ``archivedColor``.
    public enum ColorKey: AttributedStringKey {
      /// What it holds.
      public typealias Value = ArchivedColor
      /// Its name.
      public static let name = "ArchiveKit.color"
    }

    /// The key of ``archivedBackgroundColor``.
    public enum BackgroundColorKey: AttributedStringKey {
      /// What it holds.
      public typealias Value = ArchivedColor
      /// Its name.
      public static let name = "ArchiveKit.backgroundColor"
    }

    /// The key of ``otherArchivedAttributes``.
    public enum OthersKey: AttributedStringKey {
      /// What it holds.
      public typealias Value = [String: ArchivedValue]
      /// Its name.
      public static let name = "ArchiveKit.others"
    }

    /// A run's font.
    public let archivedFont: FontKey
    /// A run's colour.
    public let archivedColor: ColorKey
    /// A run's background colour.
    public let archivedBackgroundColor: BackgroundColorKey
    /// A run's other attributes.
    public let otherArchivedAttributes: OthersKey
  }
}

extension AttributeDynamicLookup {
  /// Lets a run have properties such as `archivedFont`.
  public subscript<Key: AttributedStringKey>(dynamicMember path: KeyPath<AttributeScopes.ArchivedAttributes, Key>)
    -> Key
  {
    self[Key.self]
  }
}

extension AttributedString {
  /// Converts a text, with all its attributes.
  public init(_ text: ArchivedText) {
    self.init()
    for run in text.runs {
      var piece = AttributedString(run.text)
      piece.archivedFont = run.font
      piece.archivedColor = run.color
      piece.archivedBackgroundColor = run.backgroundColor
      piece.link = run.link
      piece.otherArchivedAttributes = run.otherAttributes.isEmpty ? nil : run.otherAttributes
      append(piece)
    }
  }
}

extension ArchivedText {
  /// Converts back. Links and the attributes of `AttributeScopes.ArchivedAttributes` are kept.
  public init(_ text: AttributedString) {
    self.init(
      runs: text.runs.map { piece in
        var run = Run(
          String(String.UnicodeScalarView(text.unicodeScalars[piece.range])), font: piece.archivedFont,
          color: piece.archivedColor, link: piece.link)
        run.backgroundColor = piece.archivedBackgroundColor
        run.otherAttributes = piece.otherArchivedAttributes ?? [:]
        return run
      })
  }
}

extension AttributedString: Convertible {
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan {
    ConvertedPlan<Self, ArchivedText>(&builder) {
      try $0.checkAttributesAreKept()
      return ArchivedText($0)
    } restore: {
      AttributedString($0)
    }
  }

  /// No program can list the attributes that others have declared, so any that is left over is refused.
  private func checkAttributesAreKept() throws {
    for run in runs {
      var rest = run.attributes
      rest.link = nil
      rest.archivedFont = nil
      rest.archivedColor = nil
      rest.archivedBackgroundColor = nil
      rest.otherArchivedAttributes = nil
      guard rest != AttributeContainer() else { continue }
      throw ArchiveError(
        .unsupported, "an AttributedString has an attribute that archives cannot hold",
        remedy:
          "Use links and the attributes of AttributeScopes.ArchivedAttributes, or store ArchivedText(text) to drop others."
      )
    }
  }
}
