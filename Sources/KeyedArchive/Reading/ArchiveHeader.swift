/// The top of a binary plist, parsed: whether it is a keyed archive or a plain plist, and where its `$top` and
/// `$objects` tables are.
struct ArchiveHeader {
  let isKeyed: Bool
  /// The `$top` dictionary, which maps top keys such as "root" to values. In a plain plist, the root object.
  let top: BinaryPlist.Object
  /// The `$objects` array, which UIDs index. Meaningless in a plain plist.
  let objects: BinaryPlist.Object

  /// Parses the header. Pass true for `beginsWithTemplate` if the plist is known to start with the objects that
  /// ``HeaderLeaf`` lists. The header's keys can then be recognised by object index, without comparing text.
  @inline(__always)
  init(_ plist: BinaryPlist, beginsWithTemplate: Bool) throws {
    let root = try plist.object(plist.topIndex)
    @inline(__always) func part(_ position: Int) throws -> Int { try plist.reference(in: root, at: position) }
    let count = root.count
    if beginsWithTemplate, root.kind == .dictionary,
      try count == 4 || count == 5 && plist.isASCII(plist.object(part(4)), equalTo: StoredNames.ownForms),
      try part(0) == HeaderLeaf.version, try part(1) == HeaderLeaf.archiver, try part(2) == HeaderLeaf.top,
      try part(3) == HeaderLeaf.objects,
      try part(count) == HeaderLeaf.versionNumber
    {
      try self.init(top: plist.object(part(count + 2)), objects: plist.object(part(count + 3)))
    } else {
      try self.init(plist, root: root)
    }
  }

  /// A placeholder for a reader that has not opened an archive yet.
  static var none: ArchiveHeader { ArchiveHeader(plainRoot: BinaryPlist.Object()) }

  private init(plainRoot root: BinaryPlist.Object) {
    isKeyed = false
    top = root
    objects = root
  }

  private init(top: BinaryPlist.Object, objects: BinaryPlist.Object) throws {
    guard top.kind == .dictionary, objects.kind == .array else { throw Self.missingTables }
    isKeyed = true
    self.top = top
    self.objects = objects
  }

  /// Finds the tables by comparing the text of the root's keys, which works for any writer's output.
  private init(_ plist: BinaryPlist, root: BinaryPlist.Object) throws {
    var top: BinaryPlist.Object?
    var objects: BinaryPlist.Object?
    var hasArchiver = false
    var isLater = false
    for pair in 0..<(root.kind == .dictionary ? root.count : 0) {
      let key = try plist.object(plist.reference(in: root, at: pair))
      guard key.kind == .asciiString else { continue }
      let name = plist.contents(key)
      func value() throws -> BinaryPlist.Object { try plist.object(plist.reference(in: root, at: root.count + pair)) }
      func exceeds(_ known: UInt64) throws -> Bool {
        let number = try value()
        return try number.kind == .integer && plist.integer(number).bits > known
      }
      if name.equals("$archiver") {
        hasArchiver = true
      } else if name.equals("$top") {
        top = try top ?? value()
      } else if name.equals("$objects") {
        objects = try objects ?? value()
      } else if try name.equals("$version") && exceeds(100_000) || name.equals("AK.format") && exceeds(1) {
        isLater = true
      }
    }
    isKeyed = hasArchiver && (top != nil || objects != nil)
    guard isKeyed else {
      self.top = root
      self.objects = root
      return
    }
    guard !isLater else { throw Self.laterFormat }
    guard let top, let objects, top.kind == .dictionary, objects.kind == .array else { throw Self.missingTables }
    self.top = top
    self.objects = objects
  }

  static var laterFormat: ArchiveError {
    ArchiveError(.tooNew, "the archive is in a later format", remedy: "Update ArchiveKit.")
  }

  static var missingTables: ArchiveError { .malformed("the keyed archive lacks a valid $top or $objects") }
}
