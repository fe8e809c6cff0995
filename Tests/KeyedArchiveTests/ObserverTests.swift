import Observation
import TestSupport
import Testing

@propertyWrapper private struct Setting<Value> {
  var wrappedValue: Value

  init(wrappedValue: Value) { self.wrappedValue = wrappedValue }
  init(default value: Value) { wrappedValue = value }
}

@Archivable @Observable private final class Draft {
  var edits = 0
  var text = "" { didSet { edits += 1 } }
}

@Archivable private struct Dial {
  var turns = 0
  @Setting var position = 0 { didSet { turns += 1 } }
}

@Archivable private final class Panel {
  @Setting(default: 3) var size: Int
  @ArchiveIgnored @Setting(default: 4) var zoom: Int
  var title: String

  init(title: String) { self.title = title }
}

@Archivable private class Entity { var edits = 0 }
@Archivable private class Sized: Entity { var size = 0 }
@Archivable private final class Watched: Sized { override var size: Int { didSet { edits += 1 } } }

@Suite struct ObserverTests {
  @Test func observersChangeNothingThatWasSaved() throws {
    var (draft, dial) = (Draft(), Dial())
    (draft.text, dial.position) = ("a", 5)
    (draft, dial) = try (roundTrip(draft), roundTrip(dial))
    #expect(draft.text == "a" && draft.edits == 1 && dial.position == 5 && dial.turns == 1)
  }

  @Test func aWrapperMayHoldItsOwnDefault() throws {
    let panel = Panel(title: "a")
    (panel.size, panel.zoom) = (7, 8)
    let copy = try roundTrip(panel)
    #expect(copy.size == 7 && copy.zoom == 4 && copy.title == "a")
  }

  @Test func anObserverThatCannotBeBypassedIsRefused() {
    #expect(failure { try Archiver().encode(Watched()) }?.remedy == "Declare an initialiser in Sized.")
  }
}
