/// An "outline" is a summary of a stored object or collection: hashes ("digests") of its parts, with its unknown
/// fields. It covers nested structs and collections, and stops at references to the model's objects.
///
/// A struct has no identity, and no room for fields that its type does not know. So its outline from loading is
/// compared with the one from saving, which shows where each value has gone. See ``OutlineMatcher``.
final class ValueOutline {
  /// The details of how a value is stored that a hand-written `init(coder:)` can depend on.
  struct Form {
    enum Kind { case flag, number, text, other }

    var kind = Kind.other
    var isInline = false
    var isNil = false
    /// Whether its key is one such as `$0`, which a coder's unkeyed calls use.
    var isUnkeyed = false
    /// The class family of an `NSNull` or of a mutable class, and nil for any other value. Swift's types decode these
    /// like `$null` and the immutable classes.
    var specialFamily: FoundationClass.Family?

    /// Whether finding an equal field in two objects is evidence that they are the same object. Nil, Booleans and
    /// numbers are often equal by coincidence.
    var isDistinctive: Bool { !isNil && kind != .flag && kind != .number }
  }

  /// One field of an object or dictionary, or one member of a list.
  struct Part {
    /// The hash of the field's key, or zero for a member of a list.
    let key: Int
    let digest: Int
    let form: Form
    let outline: ValueOutline?
    /// The part's position among the container's stored pairs or members.
    let position: Int
  }

  enum Shape { case object, dictionary, array, set }

  /// The index of the container in the plist.
  let index: Int32
  let shape: Shape
  /// A hash of the value's type name and, for an enum, its case.
  var kind = 0
  /// A hash of the fields that the model knows, so it is equal for values that the model cannot tell apart.
  var digest = 0
  /// The fields of an object or dictionary, or those members of a list that are objects or collections themselves.
  var parts: [Part] = []
  var unknownFields = UnknownFields()
  /// Maps each key that a hand-written initialiser did not ask for to the hash of its value. The initialiser may ask
  /// for such a key once another key is missing, as in `decode("name") ?? decode("oldName")`.
  var possibleFallbacks: [String: Int] = [:]
  /// A hash of the unknown fields at any depth, or nil if there are none.
  var unknownDigest: Int?
  /// Whether a part at any depth has a `specialFamily`.
  var holdsSpecialForms = false

  init(index: Int32, shape: Shape) {
    self.index = index
    self.shape = shape
  }

  /// Releases nested outlines in a loop. Undecoded values can form a chain of any length, and releasing that
  /// recursively would overflow the stack.
  deinit {
    var rest = exchange(&parts, with: []).compactMap(\.outline)
    while var next = rest.popLast() {
      if isKnownUniquelyReferenced(&next) { rest += exchange(&next.parts, with: []).compactMap(\.outline) }
    }
  }

  var isList: Bool { shape == .array || shape == .set }

  /// The hash of the value's `id` field, if it has one that is not nil.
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

  /// Returns the `kind` for a class and enum case. It ignores the name's module and generic arguments.
  static func kind(className: String, caseDigest: Int?) -> Int {
    digest(digest(ofText: String(className.prefix { $0 != "<" }.split(separator: ".").last ?? "")), caseDigest ?? 0)
  }

  private static let identifierKey = digest(ofText: "id")
}
