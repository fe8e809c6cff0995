import TestSupport
import Testing

private enum Old {
  @Archivable struct Task: Equatable {
    var text = ""
    var isDone = false
  }
  @Archivable struct Card: Equatable {
    var id = 0
    var text = ""
  }
  struct Place: Codable { var town = "" }
  @Archivable struct Board {
    var tasks: [Task] = []
    var done: [Task] = []
    var cards: [Card] = []
    var places: [String: Place] = [:]
  }
  @Archivable final class List { var tasks: [Task] = [] }
  @Archivable final class Frozen {
    let text: String
    init(text: String) { self.text = text }
  }
}

private enum New {
  @Archivable struct Task {
    var text = ""
    var isDone = false
    var tag = ""
  }
  @Archivable struct Card {
    var id = 0
    var text = ""
    var tag = ""
  }
  struct Place: Codable {
    var town = ""
    var tag: String?
  }
  @Archivable struct Board {
    var tasks = ["a", "b", "c"].map { Task(text: $0, tag: $0.uppercased()) }
    var done: [Task] = []
    var cards = [1, 2].map { Card(id: $0, tag: "card \($0)") }
    var places = ["home": Place(town: "Leeds", tag: "H"), "work": Place(town: "York", tag: "W")]
    var owner = "Ann"
  }
  @Archivable final class List { var tasks = [Task(text: "a", tag: "A"), Task(text: "b", tag: "B")] }
  @Archivable final class Frozen {
    var text = ""
    var tag = "T"
  }
}

private struct Theme: Codable {
  private enum Keys: CodingKey { case color }
  private enum EarlierKeys: CodingKey { case colorName }

  var color: String?

  init(color: String?) { self.color = color }

  init(from decoder: any Decoder) throws {
    color =
      try decoder.container(keyedBy: Keys.self).decodeIfPresent(String.self, forKey: .color)
      ?? decoder.container(keyedBy: EarlierKeys.self).decodeIfPresent(String.self, forKey: .colorName)
  }

  func encode(to encoder: any Encoder) throws {
    var current = encoder.container(keyedBy: Keys.self)
    try current.encodeIfPresent(color, forKey: .color)
    var earlier = encoder.container(keyedBy: EarlierKeys.self)
    try earlier.encodeIfPresent(color?.uppercased(), forKey: .colorName)
  }
}

/// A struct cannot carry what its type does not know, so the calls that see both values do.
@Suite struct UnknownFieldsTests {
  let archives: Archives

  init() throws { archives = try Archives(url: "memory:") }

  private func board(after edit: (inout Old.Board) -> Void) throws -> New.Board {
    try archives.save(New.Board(), forKey: "board")
    try archives.update(Old.Board.self, forKey: "board") { board in
      var board = try #require(board)
      edit(&board)
      return board
    }
    return try #require(try archives.load(New.Board.self, forKey: "board"))
  }

  private func tags(after edit: (inout [Old.Task]) -> Void) throws -> String {
    try board { edit(&$0.tasks) }.tasks.map { $0.text + $0.tag }.joined(separator: " ")
  }

  @Test func membersOfAListKeepTheirOwn() throws {
    #expect(try tags { $0.reverse() } == "cC bB aA")
    #expect(try tags { $0.removeFirst() } == "bB cC")
    #expect(try tags { $0.insert(Old.Task(text: "n"), at: 1) } == "aA n bB cC")
    #expect(try tags { $0[1].text = "x" } == "aA xB cC")
    #expect(try tags { $0 = $0.reversed().map { Old.Task(text: $0.text, isDone: true) } } == "cC bB aA")
    #expect(try tags { $0 = [] } == "")
  }

  @Test func aFlagThatPassesFromOneMemberToAnotherTakesNothingAlong() throws {
    let tasks = [New.Task(text: "a", isDone: true, tag: "A"), New.Task(text: "b", tag: "B")]
    try archives.save(tasks, forKey: "k")
    try archives.update([Old.Task].self, forKey: "k") { _ in [Old.Task(text: "a"), Old.Task(text: "b", isDone: true)] }
    #expect(try archives.load([New.Task].self, forKey: "k")?.map(\.tag) == ["A", "B"])
  }

  @Test func anObjectThatIsSavedAfterEachEditFollowsThemAllAndAnUndo() throws {
    let list = try reread(New.List(), as: Old.List.self)
    func saved() throws -> String {
      try reread(list, as: New.List.self).tasks.map { $0.text + $0.tag }.joined(separator: " ")
    }
    let first = list.tasks.removeFirst()
    #expect(try saved() == "bB")
    list.tasks.append(Old.Task(text: "n"))
    #expect(try saved() == "bB n")
    list.tasks[0].text = "x"
    #expect(try saved() == "xB n")
    list.tasks.append(first)
    #expect(try saved() == "xB n aA" && saved() == "xB n aA")
  }

  @Test func aTransactionMovesThemWithAnUnchangedValue() throws {
    try archives.save(New.Task(text: "a", tag: "A"), forKey: "draft")
    try archives.transaction { transaction in
      let task = try #require(try transaction.load(Old.Task.self, forKey: "draft"))
      try transaction.remove(forKey: "draft")
      try transaction.save(task, forKey: "final")
    }
    #expect(try archives.load(New.Task.self, forKey: "final")?.tag == "A")
    try archives.save(Old.Task(text: "a"), forKey: "plain")
    try archives.transaction { transaction in
      let tasks = try transaction.load(Old.Task.self, forKeys: ["final", "plain"])
      try transaction.save(tasks["plain"], forKey: "plain")
    }
    #expect(try archives.load(New.Task.self, forKey: "plain")?.tag == "")
  }

  @Test func whereItCannotBeToldTheUpdateThrowsAndChangesNothing() throws {
    let error = failure { try tags { $0 = Array($0.dropFirst()) + [Old.Task(text: "a, edited")] } }
    #expect(error?.kind == .tooNew && error?.message.contains("(tag)") == true)
    #expect(failure { try tags { $0 = $0.reversed().map { Old.Task(text: $0.text + "!") } } }?.kind == .tooNew)
    #expect(try archives.load(New.Board.self, forKey: "board")?.tasks.map(\.tag) == ["A", "B", "C"])
  }

  @Test func anIdentifierSettlesIt() throws {
    let cards = try board { $0.cards = [Old.Card(id: 3, text: "new"), Old.Card(id: 2, text: "edited")] }.cards
    #expect(cards.map(\.tag) == ["", "card 2"])
  }

  @Test func valuesThatMoveOrStayUnderTheirKeys() throws {
    let moved = try board { $0.done.append($0.tasks.remove(at: 1)) }
    #expect(moved.tasks.map(\.tag) == ["A", "C"] && moved.done.map(\.tag) == ["B"] && moved.owner == "Ann")
    let swapped = failure {
      try board { $0.places = ["home": Old.Place(town: "York"), "work": Old.Place(town: "Leeds")] }
    }
    let movedOver = failure { try board { $0.places = ["home": Old.Place(town: "York")] } }
    #expect(swapped?.kind == .tooNew && movedOver?.kind == .tooNew)
    let edited = try board { $0.places["home"]?.town = "Hull" }
    #expect(edited.places["home"]?.town == "Hull" && edited.places.mapValues(\.tag) == ["home": "H", "work": "W"])
  }

  /// Each task keeps its text, which tells the test what its tag must be.
  @Test func randomEditsKeepEachTagWithItsTaskOrThrow() throws {
    var random = SeededGenerator(seed: 27)
    var keptCount = 0
    for _ in 0..<300 {
      let outcome = Result {
        try board { board in
          for step in 0..<3 {
            let place = Int.random(in: 0...board.tasks.count, using: &random)
            switch Int.random(in: 0..<5, using: &random) {
            case 0: board.tasks.shuffle(using: &random)
            case 1: board.tasks.insert(Old.Task(text: "new \(step)"), at: place)
            case 2 where place < board.tasks.count: board.tasks[place].isDone.toggle()
            case 3 where place < board.tasks.count: board.done.append(board.tasks.remove(at: place))
            default: board.cards.reverse()
            }
          }
        }
      }
      guard case .success(let board) = outcome else {
        #expect(failure(outcome.get)?.kind == .tooNew)
        continue
      }
      keptCount += 1
      let tasks = (board.tasks + board.done).map { ($0.text, $0.tag) }
      #expect(tasks.allSatisfy { $1 == ($0.hasPrefix("new") ? "" : $0.uppercased()) }, "\(tasks)")
    }
    #expect(keptCount > 250)
  }

  @Test(arguments: ["memory:", "memory:?format=xml"])
  func everyCallThatSeesBothValues(url: String) async throws {
    let archives = try Archives(url: url)
    let old = archives.collection("t", of: Old.Task.self)
    let new = archives.collection("t", of: New.Task.self)
    try await new.save(New.Task(text: "", tag: "kept"), forKey: "1")
    try await old.update(forKey: "1") { Old.Task(text: ($0?.text ?? "") + "a") }
    try await archives.transaction { transaction in
      let task = try #require(try transaction.load(forKey: "1", in: old))
      try transaction.save(Old.Task(text: task.text + "b"), forKey: "1", in: old)
      let optional = try transaction.load(Old.Task.self, forKey: "t:1")
      _ = try transaction.load(New.Task.self, forKey: "t:1")
      try transaction.save(optional, forKey: "t:1")
      try transaction.update(Old.Task.self, forKey: "t:1") { Old.Task(text: ($0?.text ?? "") + "c") }
    }
    try await archives.transaction { transaction in
      for entry in try transaction.entries(old.query()) {
        try transaction.save(Old.Task(text: entry.value.text + "d"), forKey: entry.key, in: old)
      }
    }
    try await old.query().updateAll { $0.text += "e" }
    let (loaded, revision) = try #require(try await old.loadWithRevision(forKey: "1"))
    try await old.save(Old.Task(text: loaded.text + "f"), forKey: "1", if: .unchanged(since: revision))
    let latest = try #require(try await old.loadWithRevision(forKey: "1"))
    try await archives.batch { batch in
      try batch.require(.unchanged(since: latest.revision), forKey: "1", in: old)
      try batch.save(Old.Task(text: latest.value.text + "g"), forKey: "1", in: old)
    }
    #expect(try await old.rewrite() == 0)
    let task = try await new.load(forKey: "1")
    #expect(task?.text == "abcdefg" && task?.tag == "kept")
  }

  @Test func aNewObjectThatReplacesTheRootGetsThem() throws {
    try archives.save(New.Frozen(), forKey: "k")
    try archives.update(Old.Frozen.self, forKey: "k") { _ in Old.Frozen(text: "new") }
    let stored = try ArchiveGraph(data: #require(try archives.loadData(forKey: "k"))).root
    #expect(stored?.fields.keys.compactMap(\.string) == ["text", "tag"])
  }

  @Test func aPlainSaveOrARemovalReplacesThem() throws {
    try archives.save(New.Task(tag: "old"), forKey: "k")
    try archives.transaction { transaction in
      let task = try #require(try transaction.load(Old.Task.self, forKey: "k"))
      try transaction.remove(forKey: "k")
      try transaction.save(Old.Task(text: task.text + "another"), forKey: "k")
    }
    #expect(try archives.load(New.Task.self, forKey: "k")?.tag == "")
    try archives.save(New.Task(tag: "old"), forKey: "k")
    try archives.save(Old.Task(), forKey: "k")
    #expect(try archives.load(New.Task.self, forKey: "k")?.tag == "")
  }

  @Test func anOptionalThatIsClearedStaysCleared() throws {
    try archives.save(New.Place(town: "Leeds", tag: "H"), forKey: "k")
    try archives.update(New.Place.self, forKey: "k") { _ in New.Place(town: "Leeds") }
    #expect(try archives.load(New.Place.self, forKey: "k")?.tag == nil)
  }

  @Test func aFailedAttemptLeavesNothingUnknown() throws {
    struct Either: Codable {
      var table: [String: String]

      init(from decoder: any Decoder) throws {
        let container = try decoder.singleValueContainer()
        table =
          try (try? container.decode(Old.Place.self)).map { ["town": $0.town] }
          ?? container.decode([String: String].self)
      }

      func encode(to encoder: any Encoder) throws {
        var container = encoder.singleValueContainer()
        try container.encode(table)
      }
    }
    try archives.save(["a": "1", "secret": "2"], forKey: "k")
    try archives.update(Either.self, forKey: "k") { value in
      var value = try #require(value)
      value.table["secret"] = nil
      return value
    }
    #expect(try archives.load([String: String].self, forKey: "k") == ["a": "1"])
  }

  @Test func aKeyThatACodableTypeWritesIsItsOwnEvenIfItWasNotRead() throws {
    try archives.save(Theme(color: "red"), forKey: "k")
    try archives.update(Theme.self, forKey: "k") { _ in Theme(color: nil) }
    #expect(try archives.load(Theme.self, forKey: "k").map(\.color) == .some(nil))
  }

  @Test func aNestedArchiveCarriesItsOwn() throws {
    let old = try reread(NestedArchive(New.Task(tag: "kept")), as: NestedArchive<Old.Task>.self)
    #expect(try reread(old, as: NestedArchive<New.Task>.self).value.tag == "kept" && old == NestedArchive(Old.Task()))
  }
}
