import ArchiveKit

// Between them, these reach every kind of stored form.

@Archivable(version: 2) class FuzzNode: Hashable {
  let id: Int16
  var children: [FuzzNode] = []
  var friends: Set<FuzzNode> = []
  weak var parent: FuzzNode?
  var kinds: [Int: FuzzKind?] = [:]
  var anything: Any?
  var unknown = UnknownFields()

  init(id: Int16) { self.id = id }

  @ArchiveMigration(from: 1) static func renumber(_ record: inout ArchiveRecord) throws {
    record.set(try record.remove(Int8.self, forKey: "id"), forKey: "id")
    record.set(try record.value([FuzzNode].self, forKey: "friends"), forKey: "friends")
  }

  static func == (left: FuzzNode, right: FuzzNode) -> Bool { left.id == right.id }
  func hash(into hasher: inout Hasher) { hasher.combine(id) }

  static func sample() -> FuzzNode {
    let root = FuzzNode(id: 1)
    let branch = FuzzBranch(id: 2)
    root.children = [branch, FuzzNode(id: 3)]
    root.friends = [branch, root]
    branch.parent = root
    root.kinds = [1: .leaf, 2: nil, 3: .pair(.leaf, weight: 0.5)]
    root.anything = ["a": [1, "é", Date.distantPast, FuzzKind.leaf, URL(filePath: "/a")] as [Any]]
    return root
  }
}

@Archivable final class FuzzBranch: FuzzNode {
  var price = Decimal(125) / 100
  var frame = CGRect(x: 1, y: 2, width: 3, height: 4)
  var indexes = IndexSet([1, 5, 6])
  var path = IndexPath(indexes: [1, 300])
  var zone = TimeZone.gmt
  var locale = Locale(identifier: "pt_PT")
  var twice: UInt64?? = 1
}

@Archivable indirect enum FuzzKind {
  case leaf
  case pair(FuzzKind, weight: Float)
}

struct FuzzRecord: Codable {
  enum Choice: Codable {
    case none
    case some(Int8, text: String?)
  }
  final class Link: Codable { var next: [Link] = [] }

  var choices = [Choice.none, .some(1, text: "a")]
  var table = [1: [Date.distantPast]]
  var data: Set<Data> = [Data([1])]
  var id = UUID(uuid: (0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1))
  var price = Decimal(3)
  var link = URL(filePath: "/a")
  var range = 1..<4
  var links = [Link()]
  var inner: [FuzzRecord]? = []
  @Archived var kind = FuzzKind.leaf
}

final class FuzzObject: NSObject, NSSecureCoding {
  static var supportsSecureCoding: Bool { true }
  private static let classes: [AnyClass] = [
    FuzzObject.self, NSArray.self, NSDictionary.self, NSSet.self, NSOrderedSet.self, NSCountedSet.self,
    NSAttributedString.self,
    NSValue.self, NSURL.self, NSUUID.self, NSIndexSet.self, NSString.self, NSData.self, NSDate.self,
  ]

  private var contents: Any?
  private var next: FuzzObject?
  private var numbers: [Int16] = [1, 2]

  override init() {}

  init?(coder: NSCoder) {
    super.init()
    coder.allowCycles(through: self)
    next = coder.decodeObject(of: FuzzObject.self, forKey: "next")
    contents = coder.decodeObject(of: Self.classes, forKey: "contents")
    _ = (
      coder.decodeInt32(forKey: "count"), coder.decodeFloat(forKey: "ratio"),
      coder.decodeObject(forKey: "loose") as? [Any]
    )
    // Apps cast what they decode, and on Linux that copies it.
    _ = (contents as? [Any], contents as? [AnyHashable: Any], contents as? Set<AnyHashable>)
    coder.decodeArray(ofObjCType: "s", count: 2, at: &numbers)
  }

  func encode(with coder: NSCoder) {
    coder.encode(next, forKey: "next")
    coder.encode(contents, forKey: "contents")
    coder.encode(2, forKey: "count")
    coder.encode(Float(0.5), forKey: "ratio")
    coder.encode([["a": 1]], forKey: "loose")
    coder.encodeArray(ofObjCType: "s", count: 2, at: numbers)
  }

  static func sample() -> FuzzObject {
    let root = FuzzObject()
    let styled = NSMutableAttributedString(string: "hello")
    styled.addAttribute(.init("size"), value: 12, range: NSRange(location: 1, length: 2))
    root.next = root
    root.contents = NSMutableArray(array: [
      FuzzObject(), styled, NSSet(array: ["a", 1]), NSOrderedSet(array: [1.5]), NSCountedSet(array: [1, 1]), NSNull(),
      NSDictionary(dictionary: [1: NSMutableData(data: Data([1]))]), NSValue(range: NSRange(1..<2)),
      NSDecimalNumber(string: "1.5"),
    ])
    return root
  }
}

@Archivable struct FuzzStyle {
  var colors = [ArchivedColor(red: 1, green: 0.5, blue: 0), ArchivedColor(red: 0, green: 0, blue: 1, kit: .uiKit)]
  var fonts = [ArchivedFont(name: "Menlo", size: 12), ArchivedFont(name: "Futura", size: 9, kit: .uiKit)]
  var text: ArchivedText?
  var attributed: NSAttributedString?
  var kept: Set<ArchivedValue> = []
  var nested = NestedArchive(ArchivedColor(red: 0, green: 0, blue: 0))

  static func sample() throws -> FuzzStyle {
    var style = FuzzStyle()
    var run = ArchivedText.Run("a😀", font: style.fonts[0], color: style.colors[0], link: URL(filePath: "/a"))
    run.otherAttributes["NSParagraphStyle"] = try ArchivedValue(FuzzNode.sample())
    style.text = ArchivedText(runs: [run, .init("b")])
    style.attributed = try Unarchiver().decode(NSAttributedString.self, from: Archiver().encode(style.text))
    style.kept = try [ArchivedValue([1]), ArchivedValue("a")]
    return style
  }
}

@Archivable struct FuzzFoundation {
  var objects: [NSObject] = []
  var calendar = Calendar(identifier: .gregorian)
  var components = DateComponents(year: 2001)
  var interval = DateInterval(start: .distantPast, duration: 1)
  var characters: CharacterSet?
  var length = Measurement(value: 1, unit: UnitLength.miles)
  var fuel = Measurement(value: 1, unit: UnitFuelEfficiency.milesPerGallon)
  var transform = AffineTransform(scale: 0.1)
  var wide = Int128.max
  var tables: [Set<Int>] = []
  var map: [String: Int] = [:]

  static func sample() throws -> ArchivedValue {
    var sample = FuzzFoundation()
    var name = PersonNameComponents()
    name.givenName = "Ann"
    sample.objects = [
      NSError(domain: "a", code: 1, userInfo: ["b": NSError(domain: "c", code: 2), "d": URL(filePath: "/e")]),
      sample.calendar as NSCalendar, sample.components as NSDateComponents, sample.interval as NSDateInterval,
      sample.length as NSMeasurement, sample.transform as NSAffineTransform, name as NSPersonNameComponents,
      try NSRegularExpression(pattern: "a(b)+[c-e]{2}"),
      NSNotification(name: .init("n"), object: "o", userInfo: ["p": 1]),
    ]
    // These have forms that ArchiveKit only reads.
    var graph = try ArchiveGraph(data: Archiver().encode(sample))
    func object(_ name: String, _ fields: PlistDictionary) -> PlistValue {
      graph.add(.object(.init(className: name, fields: fields)))
    }
    guard case .uid(let id) = graph.top["root"], case .object(var root) = try graph.node(.uid(id)) else {
      throw CancellationError()
    }
    let one = graph.add(.value(.integer(1)))
    let key = graph.add(.value(.string("k")))
    let table = object("NSHashTable", ["$0": .integer(0), "$1": one, "$2": .uid(0)])
    root.fields["tables"] = object("NSArray", ["NS.objects": .array([table])])
    root.fields["map"] = object(
      "NSMapTable", ["$0": .integer(0), "$1": .integer(0), "$2": key, "$3": one, "$4": .uid(0)])
    root.fields["characters"] = object(
      "NSCharacterSet", ["NSRange": .integer(65 << 32 | 3), "NSIsInverted": .bool(true)])
    try graph.replace(id, with: .object(root))
    return try Unarchiver().decode(ArchivedValue.self, from: graph.encoded(as: .binary))
  }
}

/// With the types in it, it has every form that the fast path takes.
@Archivable(version: 2) package struct FuzzRow: Equatable {
  package enum Status: String, Codable, CaseIterable {
    case open, paid
    case null = "$null"
  }
  package enum Level: UInt8, CaseIterable {
    case low
    case high = 200
  }
  @Archivable package enum Payment: Equatable {
    case cash
    case card(digits: Int16, owner: String?)
    case gift(owner: String?)
  }
  @Archivable package struct Nothing: Equatable { package init() {} }

  package var text = "text of a row"
  @ArchiveKey("заметка", formerNames: ["remark"]) package var note = "é"
  package var number = 7
  package var large = UInt64.max
  package var isOn = true
  package var ratio = 0.5
  package var share: Float? = 0.25
  package var date = Date(timeIntervalSinceReferenceDate: 1000)
  package var data = Data([1, 2])
  package var id: UUID? = UUID(uuid: (0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1))
  package var status = Status.paid
  package var levels: [Level?] = [.high, nil]
  package var payments = [Payment.cash, .card(digits: -5, owner: nil), .gift(owner: "Ann")]
  package var tags = ["a", "b"]
  package var nothings: [Nothing?] = [Nothing(), nil]
  package var rows: [FuzzRow] = []
  package var unknown = UnknownFields()

  package init() {}
}

/// The classes that the fast path takes. Its migration makes the general path look for cycles.
@Archivable(version: 2) package class FuzzFolder {
  package var name = "folder"
  package var child: FuzzFolder?

  package init() {}

  @ArchiveMigration(from: 1) static func rename(_ record: inout ArchiveRecord) throws {
    record.rename("title", to: "name")
  }
}

@Archivable package final class FuzzBinder: FuzzFolder {
  package var row = FuzzRow()

  override package init() { super.init() }

  package static func samples() -> [FuzzBinder] {
    let binders = [FuzzBinder(), FuzzBinder()]
    binders[0].child = FuzzFolder()
    binders[1].row.status = .open
    return binders
  }
}
