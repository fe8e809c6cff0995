/// An `NSFont` or a `UIFont`. One that is not changed is written exactly as it was read.
public struct ArchivedFont: Sendable, Hashable, Codable, CustomStringConvertible {
  /// The PostScript name, such as `Menlo-Regular`.
  public var name: String { didSet { if name != oldValue { rewrite(isSameFace: false) } } }
  /// In points.
  public var size: Double { didSet { if size != oldValue { rewrite(isSameFace: true) } } }
  /// Whose class it is written as.
  public var kit: ArchivedKit { didSet { if kit != oldValue { rewrite(isSameFace: false) } } }
  /// Without the name and the size.
  private var stored = KeptObject(ancestry: [])

  /// Creates a font.
  public init(name: String, size: Double, kit: ArchivedKit = .appKit) {
    self.name = name
    self.size = size
    self.kit = kit
    rewrite(isSameFace: false)
  }

  /// Reads it from archive data.
  public init(from decoder: any Decoder) throws { self = try Archived(from: decoder).wrappedValue }

  /// Writes it as archive data.
  public func encode(to encoder: any Encoder) throws { try Archived(wrappedValue: self).encode(to: encoder) }

  /// As in `Menlo-Regular 14`.
  public var description: String { name + String(format: " %g", size) }

  /// A descriptor has the old name and size, and the flags say which system font this is.
  private mutating func rewrite(isSameFace: Bool) {
    let className = kit == .appKit ? "NSFont" : "UIFont"
    if !stored.ancestry.contains(className) { stored = KeptObject(ancestry: [className]) }
    stored.fields = stored.fields.filter { key, value in
      let isDescriptor = key.hasSuffix("Descriptor") || value.className?.hasSuffix("FontDescriptor") == true
      // Of another face, only a subclass's own fields still hold.
      let isOfFace = key.hasPrefix("NS") || key.hasPrefix("UI")
      return !isDescriptor && (isSameFace || !isOfFace)
    }
    if !isSameFace, kit == .appKit { stored["NSfFlags"] = .integer(16) }
  }
}

extension ArchivedFont: NativeValue {
  static var classNames: [String] { ["NSFont", "UIFont"] }

  init(_ fields: StoredFields) throws {
    var stored = try fields.kept()
    for key in ["NSName", "NSSize", "UIFontName", "UIFontPointSize"] { stored[key] = nil }
    self.stored = stored
    kit = stored.ancestry.contains("UIFont") ? .uiKit : .appKit
    name = try fields.optional("UIFontName") ?? fields.required("NSName")
    size = try fields.optional("UIFontPointSize") ?? fields.required("NSSize")
  }

  func encode(in session: EncodingSession) throws -> Reference {
    try stored.encode(in: session) { sink in
      for (nameKey, sizeKey) in [("NSName", "NSSize")] + (kit == .uiKit ? [("UIFontName", "UIFontPointSize")] : []) {
        try sink.put(nameKey, name)
        try sink.put(sizeKey, size)
      }
    }
  }
}
