import Plist
import StoreSupport
import TestSupport
import Testing

/// What we rely on although nobody documents it. `LMDBRescueTests` does the same for LMDB's pages.
@Suite struct AssumptionTests {
  @Test func shortTextIsLaidOutAsInString() throws {
    let bytes = Array("abcdefghijklmnop and more to follow".utf8)
    for count in 0...17 {
      let expected = String(decoding: bytes[..<count], as: UTF8.self)
      ByteView.lending(Data(bytes)) { view in
        let made = view.string(at: 0, count: count)
        #expect(made == expected && made.hashValue == Optional(expected).hashValue && made?.utf8.count == count)
        #expect(view.has(expected, at: 0, count: count) && !view.has(expected + "x", at: 0, count: count))
      }
    }
  }

  @Test func composedTextIsTheSameForAllThatSwiftCallsEqual() {
    let pairs = [("e\u{301}", "\u{E9}"), ("\u{212B}", "\u{C5}"), ("\u{1112}\u{1161}\u{11AB}", "\u{D55C}")]
    for (spelling, composed) in pairs + [("a\u{307}\u{323}", "\u{1EA1}\u{307}")] {
      #expect(spelling == composed && Array(spelling.composed.utf8) == Array(composed.utf8))
    }
  }
}
