import TestSupport
import Testing

/// The release that knew only Foundation, which takes no private class.
final class OldPage: NSObject, NSSecureCoding {
  static var supportsSecureCoding: Bool { true }
  var status = 2
  var flags = 5
  var rating: Int? = 4
  var size: NSNumber? = 12
  var tags: NSMutableArray? = ["a"]
  var title: NSString? = "t"
  var frame = CGRect(x: 1, y: 2, width: 3, height: 4)
  var kind: NSString? = "memo"
  var bytes = Data([1, 2])

  override init() {}

  init?(coder: NSCoder) {
    status = coder.decodeInteger(forKey: "status")
    flags = coder.decodeInteger(forKey: "flags")
    rating = coder.containsValue(forKey: "rating") ? coder.decodeInteger(forKey: "rating") : nil
    size = coder.decodeObject(of: NSNumber.self, forKey: "size")
    tags = coder.decodeObject(of: [NSMutableArray.self, NSString.self], forKey: "tags") as? NSMutableArray
    title = coder.decodeObject(of: NSString.self, forKey: "title")
    kind = coder.decodeObject(of: NSString.self, forKey: "kind")
    frame = coder.decodeRect(forKey: "frame")
    bytes = coder.withDecodedUnsafeBytes(forKey: "bytes") { $0.map { Data($0) } } ?? Data()
  }

  func encode(with coder: NSCoder) {
    coder.encode(status, forKey: "status")
    coder.encode(flags, forKey: "flags")
    if let rating { coder.encode(rating, forKey: "rating") }
    coder.encode(size, forKey: "size")
    coder.encode(tags, forKey: "tags")
    coder.encode(title, forKey: "title")
    coder.encode(kind, forKey: "kind")
    coder.encode(frame, forKey: "frame")
    coder.encodeBytes(Array(bytes), length: bytes.count, forKey: "bytes")
  }
}

enum PageStatus: Int, Codable { case draft, review, done }
@Archivable enum PageKind { case memo, letter }
struct PageFlags: OptionSet, Codable { let rawValue: UInt }

@Archivable(name: "OldPage") final class NewPage: NSObject {
  var status = PageStatus.draft
  var flags: PageFlags = []
  var rating: Int?
  var size = 0
  var tags: [String] = []
  @ArchiveKey(formerNames: ["title"]) var heading = ""
  var frame = CGRect.zero
  var kind = PageKind.memo
  var bytes = Data()
}

@Archivable private final class Box: NSObject {
  var first: Any? = "text"
  var second: NSObject? = NSNull()
}

@Archivable private final class Root { weak var itself: Root? }

/// Foundation reads with the original class what ArchiveKit has loaded and saved.
@Suite struct RollbackTests {
  private func written(_ pages: [OldPage]) throws -> Data {
    try NSKeyedArchiver.archivedData(withRootObject: pages, requiringSecureCoding: true)
  }

  private func read<Model: NSObject>(_ type: Model.Type, from data: Data) throws -> [Model] {
    let unarchiver = try NSKeyedUnarchiver(forReadingFrom: data)
    unarchiver.setClass(type, forClassName: "OldPage")
    let pages = unarchiver.decodeObject(of: [NSArray.self, type], forKey: NSKeyedArchiveRootObjectKey)
    if let error = unarchiver.error { throw error }
    return try #require(pages as? [Model])
  }

  @Test(arguments: ArchiveFormat.allCases)
  func eachValueIsWrittenInTheFormThatItHad(format: ArchiveFormat) throws {
    let unrated = OldPage()
    unrated.rating = nil
    var data = try written([OldPage(), unrated, OldPage()])
    for _ in 0..<2 {
      var pages = try Unarchiver().decode([NewPage].self, from: data)
      pages[0].size += 1
      pages[0].heading += "!"
      pages[2].rating = nil
      pages.append(NewPage())
      pages[3].flags = PageFlags(rawValue: 3)
      data = try Archiver(format: format).encode(pages)
    }
    let old = try read(OldPage.self, from: data)
    #expect(old.map(\.status) == [2, 2, 2, 0, 0] && old.map(\.flags) == [5, 5, 5, 3, 0])
    #expect(old.map(\.rating) == [4, nil, nil, nil, nil] && old.map(\.size) == [14, 12, 12, 0, 0])
    let titles = old.map { $0.title as String? }
    #expect(old.map(\.tags?.count) == [1, 1, 1, 0, 0])
    #expect(titles == ["t!!", "t", "t", "", ""])
    #expect(old[0].bytes == Data([1, 2]) && old[0].kind == "memo" && old[0].frame.height == 4)
  }

  @Test func anOptionalThatWasLeftOutBecomesInline() throws {
    let unrated = OldPage()
    unrated.rating = nil
    let pages = try Unarchiver().decode([NewPage].self, from: written([unrated]))
    pages[0].rating = 5
    #expect(try read(OldPage.self, from: Archiver().encode(pages))[0].rating == 5)
  }

  @Test func soDoesWhatTheHandWrittenClassWroteThroughArchiveKit() throws {
    let pages = try reread([OldPage()], as: [NewPage].self)
    let page = try read(OldPage.self, from: Archiver().encode(pages))[0]
    #expect(page.rating == 4 && page.size == 12 && page.flags == 5)
  }

  @Test func aPropertyThatCanHoldEachFormGetsWhatItIsGiven() throws {
    let box = try roundTrip(Box(), .xml)
    box.first = URL(string: "https://example.com")
    box.second = nil
    let copy = try roundTrip(box, allowing: [URL.self])
    #expect(copy.first is URL && copy.second == nil)
  }

  @Test func aRawValueStandsInlineInANewObject() throws {
    let page = NewPage()
    page.status = .done
    #expect(try ArchiveGraph(data: Archiver().encode(page)).root?.fields["status"] == .integer(2))
  }

  @Test(.enabled(if: Machine.isLinux, "Only Linux's unarchiver shows a value's form"))
  func foundationReadsTheMacrosNumbersInEitherForm() throws {
    var graph = try ArchiveGraph(data: Archiver().encode([NewPage()]))
    for id in graph.objectIDs {
      guard case .object(var page) = try graph.node(.uid(id)), page.className == "OldPage" else { continue }
      page.fields["status"] = graph.add(.value(.integer(2)))
      page.fields["rating"] = .integer(0)
      try graph.replace(id, with: .object(page))
    }
    let page = try read(NewPage.self, from: graph.encoded(as: .binary))[0]
    #expect(page.status == .done && page.rating == 0)
  }

  @Test func topKeysAreWrittenAsTheyAreRead() throws {
    let data = try Archiver().encodeTopKeys(["a": [1], "b": [2, 3]])
    #expect(try ArchiveGraph(data: data).top.keys == [.string("a"), .string("b")])
    #expect(try Unarchiver().decodeTopKeys([String: [Int]].self, from: data) == ["a": [1], "b": [2, 3]])
    #expect(failure { try Archiver().encodeTopKeys([1]) }?.kind == .unsupported)
    #expect(failure { try Archiver().encodeTopKeys(["$class": 1]) }?.kind == .unsupported)
    let root = Root()
    root.itself = root
    #expect(failure { try Archiver().encodeTopKeys(root) }?.kind == .unsupported)
  }
}
