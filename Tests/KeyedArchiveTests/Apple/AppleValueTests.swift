import TestSupport
import Testing

private let orange = ArchivedColor(red: 1, green: 0.5, blue: 0, alpha: 0.25)
private let menlo = ArchivedFont(name: "Menlo-Regular", size: 14)

@Archivable private struct Macro: Equatable {
  var color: ArchivedColor
  var font: ArchivedFont?
  var texts: [ArchivedText]
}

private struct Plain: Codable, Equatable {
  @Archived var color: ArchivedColor
  var font: ArchivedFont
  var text: ArchivedText
}

#if canImport(ObjectiveC)
  @objc(AppleValueHandWritten)
#endif
private final class HandWritten: NSObject, NSSecureCoding {
  static var supportsSecureCoding: Bool { true }
  let color: ArchivedColor?

  init(_ color: ArchivedColor) { self.color = color }
  init?(coder: NSCoder) { color = coder.decodeValue(ArchivedColor.self, forKey: "color") }
  func encode(with coder: NSCoder) { coder.encode(color, forKey: "color") }
}

@Archivable(name: "NSColor") private final class StandIn: NSObject { @ArchiveKey("NSRGB") var components = Data() }

@Suite struct AppleValueTests {
  private let text = ArchivedText(runs: [
    .init("Hé😀", font: menlo, color: orange), .init("link", link: URL(filePath: "/a")),
  ])

  @Test(arguments: ArchiveFormat.allCases)
  func theyWorkInEveryKindOfModel(format: ArchiveFormat) throws {
    let macro = Macro(color: orange, font: menlo, texts: [text])
    let plain = Plain(color: orange, font: menlo, text: text)
    #expect(try roundTrip(macro, format) == macro && roundTrip(plain, format) == plain)
    #expect(try roundTrip(HandWritten(orange), format).color == orange)
    #expect(try JSONDecoder().decode(Plain.self, from: JSONEncoder().encode(plain)) == plain)
    #expect(
      try roundTrip([orange, menlo] as [Any], allowing: [ArchivedColor.self, ArchivedFont.self])[1] as? ArchivedFont
        == menlo)
  }

  @Test func eitherKitsClassesAreWritten() throws {
    var color = orange
    var font = menlo
    let mac = try ArchiveGraph(data: Archiver().encode(color)).root
    #expect(
      mac?.className == "NSColor"
        && mac?.fields == ["NSColorSpace": .integer(1), "NSRGB": .data(Data("1.0 0.5 0.0 0.25\0"))])
    color.kit = .uiKit
    font.kit = .uiKit
    let phone = try ArchiveGraph(data: Archiver().encode(color)).root
    #expect(phone?.className == "UIColor" && phone?.fields["UIGreen"] == .real(0.5))
    #expect(try phone?.fields["UIColorComponentCount"] == .integer(4) && roundTrip(color) == color)
    #expect(
      try ArchiveGraph(data: Archiver().encode(font)).root?.fields["UIFontPointSize"] == .real(14)
        && roundTrip(font) == font)
  }

  @Test func eachStoredFormOfAColour() throws {
    func read(_ name: String, _ fields: PlistDictionary) throws -> String {
      var graph = ArchiveGraph()
      let base = name.hasPrefix("UI") ? ["UIColor"] : []
      graph.top["root"] = graph.add(
        .object(.init(className: name, superclassNames: base + ["NSObject"], fields: fields)))
      let color = try Unarchiver().decode(ArchivedColor.self, from: graph.encoded(as: .binary))
      #expect(try ArchiveGraph(data: Archiver().encode(color)).root == graph.root)
      return "\(color.red) \(color.green) \(color.blue) \(color.alpha) \(color.space)"
    }
    #expect(
      try read("NSColor", ["NSColorSpace": .integer(4), "NSWhite": .data(Data("0.5 0.25\0"))])
        == "0.5 0.5 0.5 0.25 deviceWhite")
    #expect(
      try read("NSColor", ["NSColorSpace": .integer(5), "NSCMYK": .data(Data("1 0 0 0.5\0"))])
        == "0.0 0.5 0.5 1.0 deviceCMYK")
    #expect(try read("NSColor", ["NSColorSpace": .integer(10), "NSImage": .uid(0)]) == "0.0 0.0 0.0 0.0 unknown")
    #expect(
      try read("UICachedDeviceWhiteColor", ["UIWhite": .real(0.25), "UIAlpha": .real(1)])
        == "0.25 0.25 0.25 1.0 deviceWhite")
    let exact: PlistDictionary = [
      "UIRed": .real(0.125), "UIRed-Double": .real(0.1), "UIGreen": .real(0), "UIBlue": .real(1),
    ]
    #expect(try read("UIDeviceRGBColor", exact) == "0.1 0.0 1.0 1.0 deviceRGB")
    let error = failure { try read("NSColor", ["NSRGB": .data(Data("1 x 0"))]) }
    #expect(error?.kind == .corrupt && error?.path == "NSRGB")
  }

  @Test func aUsersStandInKeepsWorking() throws {
    #expect(try reread(orange, as: StandIn.self).components == Data("1.0 0.5 0.0 0.25\0"))
    let attributed = try reread(text, as: NSAttributedString.self, allowing: [StandIn.self])
    #expect(attributed.attribute(.init("NSColor"), at: 0, effectiveRange: nil) is StandIn)
  }

  @Test func attributesAreKeptThroughEveryKindOfText() throws {
    var text = text
    text.runs[0].otherAttributes["NSParagraphStyle"] = try ArchivedValue(HandWritten(orange))
    let attributed = try reread(text, as: NSAttributedString.self)
    #expect(attributed.attribute(.init("NSFont"), at: 0, effectiveRange: nil) as? ArchivedFont == menlo)
    #expect(try reread(attributed, as: ArchivedText.self).runs == text.runs)
    let modern = AttributedString(text)
    #expect(modern.runs.map(\.archivedColor) == [orange, nil] && modern.runs.last?.link == URL(filePath: "/a"))
    #expect(ArchivedText(modern) == text && text.string == "Hé😀link")
    #expect(try text.runs[0].otherAttributes["NSParagraphStyle"]?.decode(HandWritten.self).color == orange)
  }

  @Test(.enabled(if: Corpus.isPresent))
  func everyColourFontAndTextOfTheCorpusSurvivesSaving() throws {
    var counts = [0, 0, 0]
    func check<Value: Equatable>(_ type: Value.Type, _ data: Data, isExact: Bool) throws {
      let value = try Unarchiver().decode(type, from: data)
      #expect(try roundTrip(value) == value)
      if isExact { #expect(try ArchivedValue(value) == Unarchiver().decode(ArchivedValue.self, from: data)) }
    }
    for file in try Corpus.files() where file.isKeyed {
      var graph = try ArchiveGraph(data: file.data)
      for id in graph.objectIDs {
        guard case .object(let object) = try graph.node(.uid(id)),
          let kind = ["NSColor", "NSFont", "NSAttributedString"].firstIndex(where: {
            ([object.className] + object.superclassNames).contains($0)
          })
        else { continue }
        counts[kind] += 1
        graph.top = ["root": .uid(id)]
        let data = try graph.encoded(as: .binary)
        switch kind {
        case 0: try check(ArchivedColor.self, data, isExact: true)
        case 1: try check(ArchivedFont.self, data, isExact: true)
        default: try check(ArchivedText.self, data, isExact: false)
        }
      }
    }
    #expect(zip(counts, [150, 20, 20]).allSatisfy { $0 >= $1 }, "\(counts)")
  }

  @Test(.enabled(if: Corpus.isPresent))
  func aColourListIsSeveralTopKeys() throws {
    struct List: Decodable {
      let names: [String]
      let colors: [ArchivedColor]

      enum CodingKeys: String, CodingKey {
        case names = "NSKeys"
        case colors = "NSColors"
      }
    }
    let list = try Unarchiver().decodeTopKeys(List.self, from: Corpus.data("swiftgen/colors.clr"))
    let exact = list.colors[try #require(list.names.firstIndex(of: "ArticleFootnote"))]
    #expect([exact.red, exact.green, exact.blue] == [1, 0.4, 0.8] && exact.space == .profile)
  }
}
