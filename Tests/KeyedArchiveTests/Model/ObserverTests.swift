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
  var original: Draft? { didSet { edits += 1 } }
}

private protocol Edited: AnyObject { var edits: Int { get } }

@Archivable private final class Ring: Edited, Hashable {
  var edits = 0
  var visits = 0
  var next: Ring? {
    didSet {
      edits += 1
      next?.visits += 1
    }
  }
  var peers: Set<Ring> = [] { willSet { edits += 1 } }
  weak var back: Ring? { didSet { edits += 1 } }
  weak var delegate: (any Edited)? { didSet { edits += 1 } }
  @Setting var wrapped: Ring? = nil { didSet { edits += 1 } }

  static func == (left: Ring, right: Ring) -> Bool { left === right }
  func hash(into hasher: inout Hasher) { hasher.combine(ObjectIdentifier(self)) }
}

@Archivable private struct Dial {
  var turns: Int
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

@propertyWrapper private struct Enclosed<Value> {
  private var value: Value

  init(wrappedValue: Value) { value = wrappedValue }

  @available(*, unavailable) var wrappedValue: Value {
    get { value }
    set { value = newValue }
  }

  static subscript<Owner: AnyObject>(
    _enclosingInstance owner: Owner, wrapped _: ReferenceWritableKeyPath<Owner, Value>,
    storage storage: ReferenceWritableKeyPath<Owner, Self>
  ) -> Value {
    get { owner[keyPath: storage].value }
    set { owner[keyPath: storage].value = newValue }
  }
}

@Archivable private final class Search {
  @Setting var page = 1 { didSet { if page == 7 { query = "reset" } } }
  @Setting var query = "" { didSet { page = 1 } }
  @Enclosed var scope = 0 { didSet { page = 2 } }
  @Setting(default: 0) var limit: Int { didSet { page = 3 } }

  init() {}
}

// swift-format-ignore: NoLeadingUnderscores
@Archivable private final class Folder {
  var children: [Folder] = []
  weak var parent: Folder? { didSet { _parent = oldValue } }
  weak var _parent: Folder?
}

@Suite struct ObserverTests {
  @Test func wrappedPropertiesThatObserveEachOther() throws {
    let search = Search()
    search.limit = 20
    search.scope = 4
    search.query = "lamps"
    let data = try ArchiveGraph.editing(Archiver().encode(search), className: "Search") {
      $0.fields["page"] = .integer(7)
    }
    let copy = try Unarchiver().decode(Search.self, from: data)
    #expect([copy.page, copy.scope, copy.limit] == [7, 4, 20] && copy.query == "lamps")
  }

  @Test func aPropertyBesideItsUnderscoreTwin() throws {
    let root = Folder()
    let child = Folder()
    root.children = [child]
    child.parent = root
    let copy = try roundTrip(root)
    #expect(copy.children[0].parent === copy && copy.children[0]._parent == nil)
  }

  @Test func observersChangeNothingThatWasSaved() throws {
    var draft = Draft()
    var dial = Dial(turns: 0)
    draft.text = "a"
    dial.position = 5
    draft = try roundTrip(draft)
    dial = try roundTrip(dial)
    #expect(draft.text == "a" && draft.edits == 1 && dial.position == 5 && dial.turns == 1)
  }

  @Test func aWrapperMayHoldItsOwnDefault() throws {
    let panel = Panel(title: "a")
    panel.size = 7
    panel.zoom = 8
    let copy = try roundTrip(panel)
    #expect(copy.size == 7 && copy.zoom == 4 && copy.title == "a")
  }

  @Test func norDoThoseOfASubclassThatInheritsItsInitialisers() throws {
    let watched = Watched()
    watched.size = 3
    let copy = try roundTrip(watched)
    #expect(copy.size == 3 && copy.edits == 1)
  }

  @Test func norDoThoseOfPropertiesThatAreLinkedLater() throws {
    let first = Ring()
    let second = Ring()
    for (ring, other) in [(first, second), (second, first)] {
      ring.next = other
      ring.peers = [other]
      ring.back = other
      ring.delegate = other
      ring.wrapped = other
    }
    let copy = try roundTrip(first, allowing: [Ring.self])
    let other = try #require(copy.next)
    #expect([copy, other].map(\.edits) == [5, 5] && [copy, other].map(\.visits) == [1, 1])
    for (ring, other) in [(copy, other), (other, copy)] {
      #expect(ring.next === other && ring.peers == [other] && ring.back === other && ring.wrapped === other)
      #expect(ring.delegate === other && ring.delegate?.edits == 5)
    }
  }

  @Test func aWeakPropertyThatIsLinkedLaterStaysWeak() throws {
    let parent = Ring()
    let child = Ring()
    parent.next = child
    child.back = parent
    child.delegate = parent
    var copy = try roundTrip(parent as Ring?, allowing: [Ring.self])
    let orphan = try #require(copy?.next)
    #expect(orphan.back === copy)
    copy = nil
    #expect(orphan.back == nil && orphan.delegate == nil)
  }

  @Test func anObservableInACycle() throws {
    let draft = Draft()
    draft.original = draft
    let copy = try roundTrip(draft)
    #expect(copy.original === copy && copy.edits == 1)
  }
}
