extension AttributeScopes {
  /// The attributes that an `AttributedString` gets from an ``ArchivedText``. Links use Foundation's own attribute.
  public struct ArchivedAttributes: AttributeScope {
    /// The key of ``archivedFont``.
    public enum FontKey: AttributedStringKey {
      /// The type of the attribute's value.
      public typealias Value = ArchivedFont
      /// The name that identifies the attribute.
      public static let name = "ArchiveKit.font"
    }

    /// The key of ``archivedColor``.
    public enum ColorKey: AttributedStringKey {
      /// The type of the attribute's value.
      public typealias Value = ArchivedColor
      /// The name that identifies the attribute.
      public static let name = "ArchiveKit.color"
    }

    /// The key of ``archivedBackgroundColor``.
    public enum BackgroundColorKey: AttributedStringKey {
      /// The type of the attribute's value.
      public typealias Value = ArchivedColor
      /// The name that identifies the attribute.
      public static let name = "ArchiveKit.backgroundColor"
    }

    /// The key of ``otherArchivedAttributes``.
    public enum OthersKey: AttributedStringKey {
      /// The type of the attribute's value.
      public typealias Value = [String: ArchivedValue]
      /// The name that identifies the attribute.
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
  /// Creates an attributed string with the characters and all the attributes of an archived text.
  ///
  /// - Complexity: One append for each run of the text.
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
  /// Creates an archived text from an attributed string.
  ///
  /// Links and the attributes of `AttributeScopes.ArchivedAttributes` are kept, and all other attributes are dropped.
  ///
  /// - Complexity: O(*n*) in the length of the text.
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

  /// Throws if a run has an attribute that archiving would lose. Attributes that other modules declare cannot be
  /// listed, so this removes the known ones and checks that nothing is left.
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
