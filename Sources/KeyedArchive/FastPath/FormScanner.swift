/// The first pass of a fast decode: checks that an archive has exactly the form that a ``FormTable`` describes, and
/// records where its values are on a ``Tape``.
///
/// It throws at the first difference. It must accept nothing that the general path would refuse or read differently, so
/// it checks everything that the general path may look at, and has tighter limits.
struct FormScanner: ~Copyable {
  private typealias Head = EntryFinder.Head
  private typealias Contents = EntryFinder.Contents

  /// The marker bytes of a binary plist's objects. For a type whose marker includes a size, the constant has only the
  /// upper four bits.
  private enum Marker {
    static var falseValue: UInt8 { 0x08 }
    static var integer: UInt8 { 0x10 }
    static var wideInteger: UInt8 { 0x14 }
    static var float: UInt8 { 0x22 }
    static var double: UInt8 { 0x23 }
    static var data: UInt8 { 0x40 }
    static var ascii: UInt8 { 0x50 }
    static var utf16: UInt8 { 0x60 }
    static var uid: UInt8 { 0x80 }
    static var dictionary: UInt8 { 0xD0 }
  }

  private var finder: EntryFinder
  /// The tokens of the `Tape`. To save an allocation, the first ones are not values but a cache for
  /// `object(_:shape:_:)`, with one token for each `FormTable.Shape`. Such a token describes the last object whose
  /// names were compared as text: `start` is where its keys are (zero if there was no such object), and `count` is its
  /// reference to its class.
  private var tokens = Buffer<Token>()
  private let maxTokens: Int
  /// The remaining budget for references, and for the bytes of long strings and data. The general path allows at least
  /// twice as much.
  private var budget: Int
  private var remainingDepth = FastPath.maxDepth
  /// The UID of the last class instance that was scanned. The archiver numbers objects in the order in which it meets
  /// them, so a UID that is not higher may be a shared object, and is declined.
  private var latestInstance = -1

  /// Checks an archive and returns its tape. `plist` must begin with the `leaves` of the `Template` that `table` was
  /// built from.
  @inline(__always)
  static func scan(_ plist: BinaryPlist, for table: borrowing FormTable) throws -> Tape {
    var scanner = try FormScanner(plist, shapeCount: table.shapes.count)
    let root = try scanner.value(scanner.readHeader(at: plist.topIndex), as: table.root, table)
    return Tape(root: root, tokens: scanner.tokens, bytes: plist.bytes)
  }

  @inline(__always)
  private init(_ plist: BinaryPlist, shapeCount: Int) throws {
    finder = try EntryFinder(plist)
    budget = min(plist.bytes.count, .max / 2) * 2
    // A token has 8 bytes, so for a large archive this limits the tape to twice the archive's size.
    maxTokens = max(plist.bytes.count / 4, 1 << 16)
    tokens.reserve(additional: shapeCount + min(plist.objectCount, maxTokens) + 8)
    tokens.appendZeros(shapeCount)
  }

  /// Checks the archive's header, and returns the index of the plist object that refers to the root.
  private mutating func readHeader(at index: Int) throws -> Int {
    // A fifth key would be `AK.forms`, which says that some values are not stored in the macro's usual forms.
    let header = try finder.dictionary(finder.head(of: index))
    guard header.count == 4, finder.reference(in: header, at: 0) == HeaderLeaf.version,
      finder.reference(in: header, at: 1) == HeaderLeaf.archiver, finder.reference(in: header, at: 2) == HeaderLeaf.top,
      finder.reference(in: header, at: 3) == HeaderLeaf.objects,
      finder.reference(in: header, at: 4) == HeaderLeaf.versionNumber
    else { throw FastPath.Declined() }
    try finder.setEntries(to: finder.reference(in: header, at: 7))
    let top = try finder.dictionary(finder.head(of: finder.reference(in: header, at: 6)))
    guard top.count == 1, finder.reference(in: top, at: 0) == HeaderLeaf.root else { throw FastPath.Declined() }
    return finder.reference(in: top, at: 1)
  }

  /// Checks the plist object at `index` against `form`, and returns its token. The commonest forms are handled inline.
  @inline(__always)
  private mutating func value(_ index: Int, as form: StoredForm, _ table: borrowing FormTable) throws -> Token {
    switch form {
    case .text: try text(finder.entry(index))
    case .bool: try bool(number(index))
    case .integer(let lowest, let highest): try integer(number(index), from: lowest, through: highest)
    case .array(let shape, let form, let weight): try array(index, shape: shape, of: form, weight: weight, table)
    default: try otherValue(index, as: form, table)
    }
  }

  private mutating func otherValue(_ index: Int, as form: StoredForm, _ table: borrowing FormTable) throws -> Token {
    switch form {
    case .double: return try real(number(index))
    case .float:
      let head = try number(index)
      if head.marker == Marker.float { return try real(head) }
    case .data: return try data(finder.entry(index))
    case .date(let shape): return try real(onlyValue(of: index, shape: shape, table))
    case .uuid(let shape):
      let bytes = try data(onlyValue(of: index, shape: shape, table))
      if bytes.count == 16 { return bytes }
    case .name(let name):
      let head = try finder.entry(index)
      if isText(head, name, table) { return Token(bits: 0) }
    case .optional(let form, let nsNullShape): return try optional(index, of: table.forms[form], nsNullShape, table)
    case .record(let shape): return Token(start: try record(index, shape: shape, table), count: 0)
    case .instance(let shape):
      let uid = try finder.uid(finder.head(of: index))
      guard uid > latestInstance else { break }
      latestInstance = uid
      return Token(start: try record(index, shape: shape, table), count: 0)
    case .choice(let first, let count): return try choice(index, among: first..<first + count, table)
    case .text, .bool, .integer, .array, .repetition: break
    }
    throw FastPath.Declined()
  }

  // MARK: Leaves

  @inline(__always)
  private mutating func text(_ head: Head) throws -> Token {
    if _fastPath(head.type == Marker.ascii && !head.isNullText) {
      let ascii = try leaf(head, unit: 1)
      return Token(start: ascii.start, count: ascii.count)
    }
    guard head.type == Marker.utf16 else { throw FastPath.Declined() }
    let utf16 = try leaf(head, unit: 2)
    return Token(start: utf16.start, count: -utf16.count)
  }

  private mutating func data(_ head: Head) throws -> Token {
    guard head.type == Marker.data else { throw FastPath.Declined() }
    let bytes = try leaf(head, unit: 1)
    return Token(start: bytes.start, count: bytes.count)
  }

  /// Returns where the bytes of a string or data are. A long value counts against the budget, since the fast path
  /// copies it for each reference, whereas the general path shares it.
  @inline(__always)
  private mutating func leaf(_ head: Head, unit: Int) throws -> Contents {
    let contents = try finder.contents(of: head, unit: unit)
    if contents.count >= ArchiveReader.longLeaf { try charge(contents.count) }
    return contents
  }

  /// Returns the `Head` of a number, which is stored inline under an object's key and behind a UID anywhere else.
  @inline(__always)
  private func number(_ index: Int) throws -> Head {
    let head = try finder.head(of: index)
    return head.type == Marker.uid ? try finder.head(of: finder.entryIndex(head)) : head
  }

  @inline(__always)
  private func bool(_ head: Head) throws -> Token {
    guard head.marker & ~1 == Marker.falseValue else { throw FastPath.Declined() }
    return Token(bits: UInt64(head.marker & 1))
  }

  @inline(__always)
  private func integer(_ head: Head, from lowest: Int64, through highest: UInt64) throws -> Token {
    let exponent = head.marker &- Marker.integer
    guard exponent <= 3 else { return try wideInteger(head, through: highest) }
    let bits = try finder.number(head, width: 1 &<< Int(exponent))
    let signed = Int64(bitPattern: bits)
    guard signed >= lowest, signed < 0 || bits <= highest else { throw FastPath.Declined() }
    return Token(bits: bits)
  }

  /// Scans an integer above `Int64.max`, which is stored in 16 bytes.
  private func wideInteger(_ head: Head, through highest: UInt64) throws -> Token {
    guard head.marker == Marker.wideInteger, highest == .max else { throw FastPath.Declined() }
    let halves = try finder.wideNumber(head)
    guard halves.high == 0 else { throw FastPath.Declined() }
    return Token(bits: halves.low)
  }

  private func real(_ head: Head) throws -> Token {
    if head.marker == Marker.double { return Token(bits: try finder.number(head, width: 8)) }
    guard head.marker == Marker.float else { throw FastPath.Declined() }
    let float = Float(bitPattern: UInt32(truncatingIfNeeded: try finder.number(head, width: 4)))
    return Token(bits: Double(float).bitPattern)
  }

  // MARK: Containers

  private mutating func optional(_ index: Int, of form: StoredForm, _ nsNullShape: Int, _ table: borrowing FormTable)
    throws -> Token
  {
    let head = try finder.entry(index)
    if head.isNullText { return Token(start: 0, count: 0) }
    if try isNSNull(head, shape: nsNullShape, table) {
      _ = try object(index, shape: nsNullShape, table)
      return Token(start: 0, count: 0)
    }
    let start = try reserveTokens(1)
    let token = try value(index, as: form, table)
    tokens[start] = token
    return Token(start: start, count: 1)
  }

  /// Whether the object is an `NSNull`. This compares the class name, since an `@Archivable` value without fields also
  /// has just one key.
  private func isNSNull(_ head: Head, shape: Int, _ table: borrowing FormTable) throws -> Bool {
    guard head.marker == Marker.dictionary | 1 else { return false }
    let classReference = finder.reference(in: try finder.dictionary(head), at: 1)
    return try description(classReference, ofClassNamed: table.shapes[shape].className, table) != nil
  }

  private mutating func array(_ index: Int, shape: Int, of form: Int, weight: Int, _ table: borrowing FormTable) throws
    -> Token
  {
    let list = try finder.array(onlyValue(of: index, shape: shape, table))
    let (cost, overflows) = list.count.multipliedReportingOverflow(by: weight)
    try charge(overflows ? .max : cost)
    let start = try reserveTokens(list.count)
    let form = table.forms[form]
    for position in 0..<list.count {
      let token = try value(finder.reference(in: list, at: position), as: form, table)
      tokens[start &+ position] = token
    }
    return Token(start: start, count: list.count)
  }

  /// Scans the fields of an `@Archivable` value, and returns the position in `tokens` to which a field's index is added
  /// to find that field's token.
  private mutating func record(_ index: Int, shape shapeIndex: Int, _ table: borrowing FormTable) throws -> Int {
    guard remainingDepth > 0 else { throw FastPath.Declined() }
    remainingDepth &-= 1
    let object = try object(index, shape: shapeIndex, table)
    let shape = table.shapes[shapeIndex]
    let start = try reserveTokens(shape.fieldCount) &- shape.firstField
    for pair in 0..<shape.memberCount {
      let member = table.members[shape.firstMember &+ pair]
      let index = finder.reference(in: object, at: object.count &+ pair)
      if case .repetition(let earlier) = member.form {
        guard finder.reference(in: object, at: object.count &+ earlier) == index else { throw FastPath.Declined() }
        continue
      }
      let token = try value(index, as: member.form, table)
      if member.field >= 0 { tokens[start &+ member.field] = token }
    }
    remainingDepth &+= 1
    return start
  }

  /// Scans an enum value: a bare case name, or an object whose first value is the case name.
  private mutating func choice(_ index: Int, among cases: Range<Int>, _ table: borrowing FormTable) throws -> Token {
    var name = try finder.entry(index)
    let isBareName = name.type != Marker.dictionary
    if !isBareName {
      let object = try finder.dictionary(name)
      guard object.count > 0 else { throw FastPath.Declined() }
      name = try finder.entry(finder.reference(in: object, at: object.count))
    }
    for candidate in cases where isText(name, table.cases[candidate].name, table) {
      let found = table.cases[candidate]
      guard isBareName == (found.shape < 0) else { break }
      return Token(start: isBareName ? 0 : try record(index, shape: found.shape, table), count: found.position)
    }
    throw FastPath.Declined()
  }

  // MARK: Keys and classes

  /// Checks an object that has one key besides `$class`, such as an `NSDate`, and returns that key's inline value.
  @inline(__always)
  private mutating func onlyValue(of index: Int, shape: Int, _ table: borrowing FormTable) throws -> Head {
    try finder.head(of: finder.reference(in: object(index, shape: shape, table), at: 2))
  }

  /// Returns the object that the UID at `index` refers to, after checking that it has the class and keys of
  /// `table.shapes[shape]`.
  ///
  /// Names are compared as text only for the first object of a shape. Later ones normally refer to the same key and
  /// class objects, so comparing the references is enough.
  @inline(__always)
  private mutating func object(_ index: Int, shape: Int, _ table: borrowing FormTable) throws -> Contents {
    let object = try finder.dictionary(finder.entry(index))
    guard object.count == table.shapes[shape].memberCount &+ 1 else { throw FastPath.Declined() }
    try charge(2 &* object.count)
    let classReference = finder.reference(in: object, at: 2 &* object.count &- 1)
    let first = tokens[shape]
    if first.start > 0, first.count == classReference,
      finder.haveSameReferences(first.start, object.start, count: object.count)
    {
      return object
    }
    try checkNames(of: object, shape: table.shapes[shape], classReference: classReference, table)
    tokens[shape] = Token(start: object.start, count: classReference)
    return object
  }

  private mutating func checkNames(
    of object: Contents, shape: FormTable.Shape, classReference: Int, _ table: borrowing FormTable
  ) throws {
    for pair in 0..<shape.memberCount {
      let key = table.members[shape.firstMember &+ pair].key
      guard try isName(finder.reference(in: object, at: pair), key, table) else { throw FastPath.Declined() }
    }
    guard finder.reference(in: object, at: shape.memberCount) == HeaderLeaf.classKey,
      let description = try description(classReference, ofClassNamed: shape.className, table)
    else { throw FastPath.Declined() }
    // Check the list of superclasses too, since the general path reads it when it looks for cycles.
    let ancestry = try finder.array(finder.head(of: finder.reference(in: description, at: 3)))
    try charge(2 &+ ancestry.count)
    for position in 0..<ancestry.count {
      let name = finder.reference(in: ancestry, at: position)
      if name > HeaderLeaf.objects, name < table.templateLeafCount { continue }
      _ = try text(finder.head(of: name))
    }
  }

  /// Returns the class description at `reference`, or nil if it has another name. Throws if it has an unusual form.
  @inline(__always)
  private func description(_ reference: Int, ofClassNamed name: Int, _ table: borrowing FormTable) throws -> Contents? {
    let description = try finder.dictionary(finder.entry(reference))
    guard description.count == 2, finder.reference(in: description, at: 0) == HeaderLeaf.className else {
      throw FastPath.Declined()
    }
    return try isName(finder.reference(in: description, at: 2), name, table) ? description : nil
  }

  /// Whether the plist object at `index` is the text of `table.names[name]`.
  @inline(__always)
  private func isName(_ index: Int, _ name: Int, _ table: borrowing FormTable) throws -> Bool {
    try index == table.names[name].leaf || finder.isObject(finder.head(of: index), storedAs: table.bytes(ofName: name))
  }

  /// Whether an entry of `$objects` is the text of `table.names[name]`. In `$objects`, `$null` means nil, not text.
  @inline(__always)
  private func isText(_ entry: Head, _ name: Int, _ table: borrowing FormTable) -> Bool {
    finder.isObject(entry, storedAs: table.bytes(ofName: name)) && !entry.isNullText
  }

  // MARK: Limits

  @inline(__always)
  private mutating func reserveTokens(_ count: Int) throws -> Int {
    guard count <= maxTokens &- tokens.count else { throw FastPath.Declined() }
    let start = tokens.count
    tokens.appendZeros(count)
    return start
  }

  @inline(__always)
  private mutating func charge(_ amount: Int) throws {
    guard amount <= budget else { throw FastPath.Declined() }
    budget &-= amount
  }
}
