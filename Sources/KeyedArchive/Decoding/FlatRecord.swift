/// An archive of one struct of text, numbers and dates, read without a session, which would be most of the cost.
///
/// It takes only the form that the archiver writes. For anything else it throws, and the general way decides.
struct FlatRecord {
  /// What all such archives of one type have in common. The numbers are those of its ``Template``'s leaves.
  struct Shape {
    fileprivate let header: Template.Header
    fileprivate let name: Leaf
    fileprivate let keys: [Leaf]
    /// Nil for version 1, which is not stored.
    fileprivate let version: (key: String, number: Int)?
    /// The keys after the fields and the version, which repeat renamed fields.
    fileprivate let laterKeys: [String]

    /// Nil for a type that needs more.
    init?(of layout: RecordLayout, header: Template.Header, name: Leaf, keys: [Leaf]) {
      let level = layout.levels[0]
      let fields = 0..<layout.fields.count
      guard !(level.type is AnyClass), !layout.isEnum, layout.problem == nil,
        level.migrations.allSatisfy({ $0.version < level.version }),
        ByteView.lending(layout.name, to: FoundationClass.init(named:)) == nil,
        fields.allSatisfy({ layout.directFields >> $0 & 1 == 1 && !layout.fields[$0].plan.isArray }),
        fields.allSatisfy({ !layout.fields[$0].key.hasPrefix("$") && !layout.fields[$0].key.hasPrefix("AK.") })
      else { return nil }
      self.header = header
      self.name = name
      self.keys = keys
      version = layout.hasVersions ? (layout.versionKey(ofLevel: 0), level.version) : nil
      laterKeys = layout.formerKeys.flatMap { [$0.key, StoredNames.formerKeyPrefix + $0.key] }
    }
  }

  private struct OtherForm: Error {}

  private let plist: BinaryPlist
  private let objects: BinaryPlist.Object
  private let classKey: Int
  private let classNameKey: Int
  private var root: BinaryPlist.Object

  /// `plist` must begin with the leaves of the shape's template.
  init(_ plist: BinaryPlist, shape: borrowing Shape) throws {
    let header = try ArchiveHeader(plist, known: shape.header)
    self.plist = plist
    objects = header.objects
    classKey = Int(shape.header.classKey)
    classNameKey = Int(shape.header.className)
    root = header.top
    guard header.isKeyed, root.count > 0, try plist.reference(in: root, at: 0) == shape.header.root else {
      throw OtherForm()
    }
    root = try entry(at: 0, of: header.top)
    let fieldCount = shape.keys.count
    let firstLater = fieldCount + (shape.version == nil ? 0 : 1)
    guard try className(of: root, keyCount: firstLater + shape.laterKeys.count) == shape.name else {
      throw OtherForm()
    }
    for position in shape.laterKeys.indices
    where try !isKey(at: firstLater + position, of: root, shape.laterKeys[position]) {
      throw OtherForm()
    }
    for field in 0..<fieldCount where try plist.reference(in: root, at: field) != shape.keys[field] {
      throw OtherForm()
    }
    guard let version = shape.version else { return }
    guard try isKey(at: fieldCount, of: root, version.key), try integer(fieldCount) == version.number else {
      throw OtherForm()
    }
  }

  func string(_ field: Int) throws -> String {
    let text = try entry(at: field, of: root)
    guard text.kind == .asciiString || text.kind == .utf16String, !plist.contents(text).equals("$null") else {
      throw OtherForm()
    }
    return try plist.string(text)
  }

  func integer(_ field: Int) throws -> Int {
    let (bits, isNegative) = try plist.integer(value(.integer, at: field, of: root))
    guard let number = isNegative ? Int(exactly: Int64(bitPattern: bits)) : Int(exactly: bits) else {
      throw OtherForm()
    }
    return number
  }

  func bool(_ field: Int) throws -> Bool { try value(.bool, at: field, of: root).count == 1 }

  func double(_ field: Int) throws -> Double { plist.real(try value(.real, at: field, of: root)) }

  func date(_ field: Int) throws -> Date {
    let date = try entry(at: field, of: root)
    guard try plist.isASCII(plist.object(className(of: date, keyCount: 1)), equalTo: "NSDate"),
      try isKey(at: 0, of: date, "NS.time")
    else { throw OtherForm() }
    return Date(timeIntervalSinceReferenceDate: plist.real(try value(.real, at: 0, of: date)))
  }

  static var otherForm: any Error { OtherForm() }

  /// The leaf with the name of an object's class, which comes after so many other keys.
  @inline(__always)
  private func className(of object: BinaryPlist.Object, keyCount: Int) throws -> Int {
    guard object.kind == .dictionary, object.count == keyCount + 1,
      try plist.reference(in: object, at: keyCount) == classKey
    else { throw OtherForm() }
    let description = try entry(at: keyCount, of: object)
    guard description.kind == .dictionary, description.count == 2,
      try plist.reference(in: description, at: 0) == classNameKey
    else { throw OtherForm() }
    return try plist.reference(in: description, at: 2)
  }

  @inline(__always)
  private func isKey(at pair: Int, of dictionary: BinaryPlist.Object, _ text: String) throws -> Bool {
    try plist.isASCII(plist.object(plist.reference(in: dictionary, at: pair)), equalTo: text)
  }

  /// A value that stands inline.
  @inline(__always)
  private func value(_ kind: BinaryPlist.Kind, at pair: Int, of dictionary: BinaryPlist.Object) throws
    -> BinaryPlist.Object
  {
    let value = try plist.object(plist.reference(in: dictionary, at: dictionary.count &+ pair))
    guard value.kind == kind else { throw OtherForm() }
    return value
  }

  /// The entry of `$objects` that a value refers to.
  @inline(__always)
  private func entry(at pair: Int, of dictionary: BinaryPlist.Object) throws -> BinaryPlist.Object {
    guard let uid = try plist.shortUID(at: plist.reference(in: dictionary, at: dictionary.count &+ pair)),
      uid < objects.count
    else { throw OtherForm() }
    return try plist.object(plist.reference(in: objects, at: Int(uid)))
  }
}
