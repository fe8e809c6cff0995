/// A stored record or collection in brief, down to the objects that it refers to.
///
/// A struct has no identity and no room for what its type does not know. So its outline from loading is compared with the
/// one from saving, which shows where each value has gone.
final class ValueOutline {
  /// How a value stands in its record, where Foundation's readers can tell.
  struct Form {
    enum Kind { case flag, number, text, other }

    var kind = Kind.other
    var isInline = false
    var isNil = false
    /// Whether its key is one of those that unkeyed calls of a coder use.
    var isUnkeyed = false
    /// Set for `NSNull` and the mutable classes, which Swift's types do not tell from their plain twins.
    var specialFamily: FoundationClass.Family?

    /// Flags and numbers are often equal by chance.
    var isTelling: Bool { !isNil && kind != .flag && kind != .number }
  }

  struct Part {
    /// The digest of its key. Zero in a list.
    let key: Int
    let digest: Int
    let form: Form
    let outline: ValueOutline?
    /// Its place among the pairs or members.
    let position: Int
  }

  enum Shape { case object, dictionary, array, set }

  /// Its object in the plist.
  let index: Int32
  let shape: Shape
  /// A digest of its type's name and its enum case.
  var kind = 0
  /// Equal for values that the model cannot tell apart.
  var digest = 0
  /// Empty for a list of plain values.
  var parts: [Part] = []
  var unknownFields = UnknownFields()
  /// The digests of the values that a hand-written initialiser has not asked for, by their keys. It may do so once
  /// another key is missing, as in `decode("name") ?? decode("oldName")`.
  var possibleFallbacks: [String: Int] = [:]
  /// Equal for values that have the same unknown fields, at any depth. Nil if there are none.
  var unknownDigest: Int?
  /// Whether a part, at any depth, is of a special family.
  var holdsSpecialForms = false

  init(index: Int32, shape: Shape) {
    self.index = index
    self.shape = shape
  }

  /// Values that are kept as they are can form a chain of any length, which recursion could not release.
  deinit {
    var rest = exchange(&parts, with: []).compactMap(\.outline)
    while var next = rest.popLast() {
      if isKnownUniquelyReferenced(&next) { rest += exchange(&next.parts, with: []).compactMap(\.outline) }
    }
  }

  var isList: Bool { shape == .array || shape == .set }

  /// The digest of its field `id`.
  var identifier: Int? { isList ? nil : parts.first { $0.key == Self.identifierKey && !$0.form.isNil }?.digest }

  static func digest(ofText text: String) -> Int { ByteView.lending(text, to: digest(of:)) }

  static func digest(of bytes: ByteView) -> Int {
    var hasher = Hasher()
    bytes.hash(into: &hasher)
    return hasher.finalize()
  }

  static func digest(_ first: Int, _ second: Int) -> Int {
    var hasher = Hasher()
    hasher.combine(first)
    hasher.combine(second)
    return hasher.finalize()
  }

  /// Names match without their modules and generic arguments.
  static func kind(className: String, caseDigest: Int?) -> Int {
    digest(digest(ofText: String(className.prefix { $0 != "<" }.split(separator: ".").last ?? "")), caseDigest ?? 0)
  }

  private static let identifierKey = digest(ofText: "id")
}
