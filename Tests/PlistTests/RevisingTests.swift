import TestSupport
import Testing

@Suite struct RevisingTests {
  @Test func aContainerThatWasPlacedEarlyCanGetOtherContents() throws {
    var writer = BinaryPlistWriter()
    writer.placesContainersEarly = true
    var stack = Buffer<BinaryPlistWriter.Reference>()
    let one = writer.integer(1)
    let key = writer.string("key")
    let list = writer.array(popping: &stack, from: 0)
    let dictionary = writer.dictionary(popping: &stack, from: 0)
    for _ in 0..<70_000 { _ = writer.array(popping: &stack, from: 0) }
    for member in [list, dictionary] { stack.append(member) }
    let top = writer.array(popping: &stack, from: 0)
    writer.replaceContents(of: [list: [one, one], dictionary: [key, one]])
    let plist = try PlistValue(data: writer.finish(top: top, limits: ArchiveLimits()))
    #expect(plist == .array([.array([.integer(1), .integer(1)]), .dictionary(["key": .integer(1)])]))
  }
}
