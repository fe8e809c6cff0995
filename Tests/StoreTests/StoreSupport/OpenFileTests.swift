import StoreSupport
import TestSupport
import Testing

@Suite struct OpenFileTests {
  /// A write that moved the position could land at another thread's offset.
  @Test func aWriteAtAnOffsetLeavesThePositionAlone() throws {
    let scratch = try Scratch()
    let file = try OpenFile.updating(scratch.write(Data("......"), to: "file"))
    try file?.write(Data("b"), at: 3)
    try file?.append(Data("a"))
    #expect(try scratch.read("file") == Data("a..b.."))
  }
}
