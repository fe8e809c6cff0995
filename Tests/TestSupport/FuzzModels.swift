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
    let (root, branch) = (FuzzNode(id: 1), FuzzBranch(id: 2))
    (root.children, root.friends, branch.parent) = ([branch, FuzzNode(id: 3)], [branch, root], root)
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
    let (root, styled) = (FuzzObject(), NSMutableAttributedString(string: "hello"))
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
