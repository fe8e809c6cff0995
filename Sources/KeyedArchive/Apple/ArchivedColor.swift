/// A stored `NSColor` or `UIColor`, usable without AppKit or UIKit.
///
/// A colour that is not changed is written back exactly as it was read.
public struct ArchivedColor: Sendable, Hashable, Codable, CustomStringConvertible {
  /// The colour space in which the components were stored. ArchiveKit does no colour matching between spaces.
  public enum Space: Sendable, Hashable {
    /// AppKit's generic RGB.
    case calibratedRGB
    /// The device's RGB, which in UIKit is sRGB.
    case deviceRGB
    /// AppKit's generic grey. The three components are equal.
    case calibratedWhite
    /// The device's grey. The three components are equal.
    case deviceWhite
    /// The device's CMYK. The red, green and blue components are estimated from the four inks.
    case deviceCMYK
    /// The space of an ICC profile that is stored with the colour, most often sRGB.
    case profile
    /// No known space, as for a pattern or a named colour that is stored without its value. The components are zero.
    case unknown
  }

  /// The red component, usually from 0 to 1.
  public var red: Double { didSet { if red != oldValue { rewrite() } } }
  /// The green component, usually from 0 to 1.
  public var green: Double { didSet { if green != oldValue { rewrite() } } }
  /// The blue component, usually from 0 to 1.
  public var blue: Double { didSet { if blue != oldValue { rewrite() } } }
  /// The opacity, from 0 for clear to 1 for opaque.
  public var alpha: Double { didSet { if alpha != oldValue { rewrite() } } }
  /// The framework whose class the colour is written as: `NSColor` or `UIColor`.
  public var kit: ArchivedKit { didSet { if kit != oldValue { rewrite() } } }
  /// The colour space of the components.
  public private(set) var space: Space
  /// The name of a system or catalogue colour. Changing the colour drops it.
  public private(set) var name: String?
  private var stored = KeptObject(ancestry: [])

  /// Creates a colour in calibrated RGB for AppKit, or in device RGB for UIKit.
  public init(red: Double, green: Double, blue: Double, alpha: Double = 1, kit: ArchivedKit = .appKit) {
    self.red = red
    self.green = green
    self.blue = blue
    self.alpha = alpha
    self.kit = kit
    space = .calibratedRGB
    rewrite()
  }

  /// Decodes a colour that `encode(to:)` wrote.
  ///
  /// - Throws: The decoder's errors, or an error if the stored value is not a valid colour.
  public init(from decoder: any Decoder) throws { self = try Archived(from: decoder).wrappedValue }

  /// Encodes the colour as ``Archived`` does: within the graph under ``Archiver``, and as archive data for other
  /// encoders.
  ///
  /// - Throws: The encoder's errors, or an ``ArchiveError`` if the colour cannot be archived.
  public func encode(to encoder: any Encoder) throws { try Archived(wrappedValue: self).encode(to: encoder) }

  /// A readable form of the colour, such as `#FF8000 (red 1, green 0.5, blue 0, alpha 1, calibratedRGB)`.
  public var description: String {
    guard space != .unknown else { return name ?? "a colour without components" }
    let digits = [red, green, blue].map { UInt8($0 > 0 ? min($0, 1) * 255 + 0.5 : 0) }.hex.uppercased()
    let parts = String(format: "red %.4g, green %.4g, blue %.4g, alpha %.4g", red, green, blue, alpha)
    return (name.map { $0 + " " } ?? "") + "#\(digits) (\(parts), \(space))"
  }

  private static let interpretedKeys = Set(
    ["NSColorSpace", "NSRGB", "NSWhite", "NSCMYK", "NSComponents", "NSLinearExposure", "UIColorComponentCount"]
      + ["UIRed", "UIGreen", "UIBlue", "UIWhite", "UIAlpha"].flatMap { [$0, $0 + "-Double"] })

  /// Updates the stored fields from the properties. Fields that this type does not interpret are kept, unless the
  /// colour was of another class, had a name or had no components.
  private mutating func rewrite() {
    let className = kit == .appKit ? "NSColor" : "UIColor"
    let isGrey = red == green && green == blue && (stored["NSWhite"] != nil || stored["UIWhite"] != nil)
    let isAlike = stored.ancestry == [className] && name == nil && space != .unknown
    let keepsProfile = isAlike && space == .profile && stored[isGrey ? "NSWhite" : "NSRGB"] != nil
    let isDevice = kit == .uiKit || [.deviceRGB, .deviceWhite, .deviceCMYK].contains(space)
    stored = KeptObject(
      ancestry: [className], fields: isAlike ? stored.fields.filter { !Self.interpretedKeys.contains($0.key) } : [:])
    let components = isGrey ? [red] : [red, green, blue]
    func text(_ numbers: [Double]) -> String { numbers.map { "\($0)" }.joined(separator: " ") }
    stored[isGrey ? "NSWhite" : "NSRGB"] = .data(Data((text(components + (alpha == 1 ? [] : [alpha])) + "\0").utf8))
    let number = (isGrey ? 3 : 1) + (isDevice ? 1 : 0)
    stored["NSColorSpace"] = .integer(Int64(number))
    name = nil
    space = keepsProfile ? .profile : Self.spaces[number - 1]
    if keepsProfile { stored["NSComponents"] = .data(Data(text(components + [alpha]).utf8)) }
    if !keepsProfile { stored["NSCustomColorSpace"] = nil }
    guard kit == .uiKit else { return }
    for (key, value) in zip(isGrey ? ["UIWhite"] : ["UIRed", "UIGreen", "UIBlue"], components) {
      stored[key] = .real(value)
    }
    stored["UIAlpha"] = .real(alpha)
    stored["UIColorComponentCount"] = .integer(isGrey ? 2 : 4)
  }

  /// The spaces in the order of their `NSColorSpace` numbers, which start at one.
  private static let spaces: [Space] = [.calibratedRGB, .deviceRGB, .calibratedWhite, .deviceWhite, .deviceCMYK]
}

extension ArchivedColor: NativeValue {
  static var classNames: [String] { ["NSColor", "UIColor"] }

  init(_ fields: StoredFields) throws {
    let stored = try fields.kept()
    let (components, space) = try Self.components(in: fields)
    red = components[0]
    green = components[1]
    blue = components[2]
    alpha = components[3]
    self.space = space
    self.stored = stored
    kit = stored.ancestry.contains("UIColor") ? .uiKit : .appKit
    name = try fields.optional("NSColorName") ?? fields.optional("UISystemColorName")
  }

  func encode(in session: EncodingSession) throws -> Reference { try stored.encode(in: session) }

  /// Reads red, green, blue and alpha. A colour can be stored in several forms at once, and the most exact one is used.
  private static func components(in fields: StoredFields) throws -> ([Double], Space) {
    func number(_ key: String) throws -> Double? { try fields.optional(key + "-Double") ?? fields.optional(key) }
    let alpha = try number("UIAlpha") ?? 1
    if let red = try number("UIRed"), let green = try number("UIGreen"), let blue = try number("UIBlue") {
      return ([red, green, blue, alpha], .deviceRGB)
    }
    if let white = try number("UIWhite") { return ([white, white, white, alpha], .deviceWhite) }
    if fields.has("NSCustomColorSpace"), let exact = try numbers("NSComponents", in: fields),
      [2, 4, 5].contains(exact.count)
    {
      return (rgba(exact), .profile)
    }
    let isDevice = try fields.optional("NSColorSpace", as: Int.self)?.isMultiple(of: 2) == true
    for (key, count, first) in [("NSRGB", 3, 0), ("NSWhite", 1, 2), ("NSCMYK", 4, 4)] {
      guard let numbers = try numbers(key, in: fields) else { continue }
      guard (count...count + 1).contains(numbers.count) else { throw fields.invalid(key) }
      return (rgba(Array((numbers + [1]).prefix(count + 1))), spaces[min(first + (isDevice ? 1 : 0), 4)])
    }
    guard let fallback: ArchivedColor = try fields.optional("NSColor") else { return ([0, 0, 0, 0], .unknown) }
    return ([fallback.red, fallback.green, fallback.blue, fallback.alpha], fallback.space)
  }

  /// Converts grey, RGB or CMYK components, followed by an alpha, to red, green, blue and alpha.
  private static func rgba(_ parts: [Double]) -> [Double] {
    switch parts.count {
    case 2: [parts[0], parts[0], parts[0], parts[1]]
    case 5: parts[..<3].map { (1 - $0) * (1 - parts[3]) } + [parts[4]]
    default: parts
    }
  }

  private static func numbers(_ key: String, in fields: StoredFields) throws -> [Double]? {
    guard let bytes: Data = try fields.optional(key) else { return nil }
    let words = bytes.prefix(1024).prefix { $0 != 0 }.split(separator: UInt8(ascii: " "))
    let numbers = words.compactMap { Double(String(decoding: $0, as: UTF8.self)) }
    guard bytes.count <= 1024, numbers.count == words.count else { throw fields.invalid(key) }
    return numbers
  }
}
