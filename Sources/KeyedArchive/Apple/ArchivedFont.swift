/// A stored `NSFont` or `UIFont`, usable without AppKit or UIKit.
///
/// A font that is not changed is written back exactly as it was read.
public struct ArchivedFont: Sendable, Hashable, Codable, CustomStringConvertible {
  /// The PostScript name, such as `Menlo-Regular`.
  public var name: String { didSet { if name != oldValue { rewrite(isSameFace: false) } } }
  /// The font's size in points.
  public var size: Double { didSet { if size != oldValue { rewrite(isSameFace: true) } } }
  /// The framework whose class the font is written as: `NSFont` or `UIFont`.
  public var kit: ArchivedKit { didSet { if kit != oldValue { rewrite(isSameFace: false) } } }
  /// The stored class and fields, other than the name and the size.
  private var stored = KeptObject(ancestry: [])

  /// Creates a font from its PostScript name and its size in points.
  public init(name: String, size: Double, kit: ArchivedKit = .appKit) {
    self.name = name
    self.size = size
    self.kit = kit
    rewrite(isSameFace: false)
  }

  /// Decodes a font that `encode(to:)` wrote.
  ///
  /// - Throws: The decoder's errors, or an error if the stored value is not a valid font.
  public init(from decoder: any Decoder) throws { self = try Archived(from: decoder).wrappedValue }

  /// Encodes the font as ``Archived`` does: within the graph under ``Archiver``, and as archive data for other
  /// encoders.
  ///
  /// - Throws: The encoder's errors, or an ``ArchiveError`` if the font cannot be archived.
  public func encode(to encoder: any Encoder) throws { try Archived(wrappedValue: self).encode(to: encoder) }

  /// The font's name and size, such as `Menlo-Regular 14`.
  public var description: String { name + String(format: " %g", size) }

  /// Drops the stored fields that a change has made stale. A font descriptor repeats the old name and size, and the
  /// flags identify a particular system font.
  private mutating func rewrite(isSameFace: Bool) {
    let className = kit == .appKit ? "NSFont" : "UIFont"
    if !stored.ancestry.contains(className) { stored = KeptObject(ancestry: [className]) }
    stored.fields = stored.fields.filter { key, value in
      let isDescriptor = key.hasSuffix("Descriptor") || value.className?.hasSuffix("FontDescriptor") == true
      // If the typeface has changed, all of Apple's fields are stale, and only a subclass's own fields are kept.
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
