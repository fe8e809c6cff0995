import TestSupport
import Testing

@Archivable private final class Foo {
  var title = ""
  var count = 0
  var active = false
  var categories: [String] = []
  var metadata: [String: String] = [:]
  var stamp: Date?
  var recursive: Foo?
}

@Suite(.enabled(if: Corpus.isPresent, "The corpus is absent")) struct AppleArchiveTests {
  private func read<Value>(_ name: String, allowing: [Any.Type] = [], topKey: String = "root") throws -> Value {
    let path =
      name.contains("/")
      ? name : "swift-corelibs-foundation/" + (name.contains(".") ? name : "NSKeyedUnarchiver-\(name)Test.plist")
    return try Unarchiver(allowing: allowing).decode(Value.self, from: Corpus.data(path), topKey: topKey)
  }

  @Test func models() throws {
    let complex: Foo = try read("bpylist2/complex_archive.plist")
    #expect(
      complex.title == "yo" && complex.count == 42 && complex.active && complex.categories == ["banana", "apple"])
    #expect(complex.metadata == ["fruit": "kiwi", "veg": "asparagus"])
    #expect(try (read("bpylist2/recursive_archive.plist") as Foo).recursive?.title == "yo")
    let stamp = try #require((read("bpylist2/date_archive.plist") as Foo).stamp)
    #expect(abs(stamp.timeIntervalSince1970 - 1_487_830_558.684097) < 1e-6)
  }

  @Test func collections() throws {
    #expect(try read("Array") == ["baa", "baa", "black", "sheep"])
    #expect(try read("OrderedSet") as NSOrderedSet == NSOrderedSet(array: ["valgeir", "nico", "puzzle"]))
    #expect(try read("NSSet-Numbers.archive") == Set(1...5))
    #expect(try (read("NSCountedSet-NumbersAppearingSeveralTimes.archive") as NSCountedSet).count(for: 3) == 5)
    let complex: [String: Any] = try read("Complex", allowing: [URL.self, UUID.self])
    #expect((complex["url"] as? URL)?.absoluteString == "https://www.swift.org/index.xml")
    #expect((complex["array"] as? [Any])?[2] as? Int == 34545)
  }

  @Test func values() throws {
    #expect(try read("Range") == NSRange(location: 97345, length: 98345))
    #expect(try read("Rect") == CGRect(x: 400, y: 300, width: 200, height: 300))
    #expect(try (read("EdgeInsets") as NSEdgeInsets).bottom == 3)
    #expect(try (read("URL") as URL).absoluteString == "https://www.example.com/foo.xml")
    #expect(try (read("UUID") as UUID).uuidString == "0AD863BA-7584-40CF-8896-BD87B3280C34")
    #expect(try read("NSIndexPath-ManyIndices.archive") == IndexPath(indexes: [4, 8, 15, 16, 23, 42]))
    #expect(
      try Array((read("NSIndexSet-ManyRanges.archive") as IndexSet).rangeView) == [
        0..<50, 100..<150, 1000..<1050, Int.max - 50..<Int.max,
      ])
    let text: NSAttributedString = try read("NSAttributedString.archive")
    #expect(
      text.string == "0123456789" && text.attribute(.init("Font"), at: 3, effectiveRange: nil) as? String == "Times")
  }

  @Test func otherTopKeys() throws {
    #expect(try read("go-ios/primitives.bin", topKey: "$6") == "Hello, World!")
    #expect(try read("go-ios/primitives.bin", topKey: "$11") == 42)
    #expect(
      failure { try read("go-ios/primitives.bin") as Int }?.remedy
        == "Pass one of them as topKey, or use decodeTopKeys.")
  }

  @Test func anArrayThatContainsItself() throws {
    let name = "nskeyedunarchiver/circularReference.plist"
    #expect(failure { try read(name) as NSArray }?.kind == .cycle)
    #expect(try ArchiveGraph(data: Corpus.data(name)).root?.fields["NS.objects"] == .array([.uid(1)]))
  }

  @Test(arguments: try Corpus.files().filter(\.isKeyed))
  func inertGraphsComeBackEqual(file: Corpus.File) throws {
    let graph = try ArchiveGraph(data: file.data)
    for format in ArchiveFormat.allCases { #expect(try ArchiveGraph(data: graph.encoded(as: format)) == graph) }
    var rebuilt = graph
    for id in graph.objectIDs { try rebuilt.replace(id, with: graph.node(.uid(id))) }
    let copy = try ArchiveGraph(data: rebuilt.encoded(as: .binary))
    #expect(try graph.objectIDs.allSatisfy { try copy.node(.uid($0)) == graph.node(.uid($0)) })
  }
}
