import TestSupport
import Testing

@MainActor private protocol Screen { var title: String { get } }
@MainActor private class Controller {}
@Archivable private final class Inbox: Screen { var title = "" }

@Archivable private final class Sidebar: Controller {
  var width = 0
  override init() {}
}

private protocol Entity: Archivable {}
@Archivable private final class Free: Entity { var number = 1 }
@Archivable private struct FreeValue: Entity { var made = Date.distantPast }

private protocol Pane {}
@MainActor @Archivable private final class Editor: Pane {
  var next: Editor?
  init() { MainActor.assertIsolated() }
}

@Archivable private struct Window {
  @ArchiveAllowed static let kinds: [Any.Type] = [Editor.self]
  var panes: [any Pane] = []
}

@MainActor private final class Settings: @MainActor Codable { var name = "dark" }

@MainActor private struct Wrapper<Value> { var value: Value }
extension Wrapper: @MainActor Codable where Value: Codable {}

@globalActor private actor Database { static let shared = Database() }
@Database private final class Row: @Database Codable { var number = 1 }

/// Main-actor code never runs on another thread.
@Suite @MainActor struct IsolationTests {
  private func elsewhere<Value: SendableMetatype>(_ type: Value.Type, from data: Data) async -> String? {
    await Task.detached { failure { try Unarchiver().decode(type, from: data) }?.remedy }.value
  }

  private let refusal = "Make the call from the main actor, or mark the model nonisolated."

  @Test func isolationFromAProtocolOrASuperclass() async throws {
    let inbox = Inbox()
    let sidebar = Sidebar()
    inbox.title = "Unread"
    sidebar.width = 240
    #expect(try roundTrip(inbox).title == "Unread" && roundTrip(sidebar).width == 240)
    #expect(try await elsewhere(Inbox.self, from: Archiver().encode(inbox)) == refusal)
    #expect(try await elsewhere(Sidebar.self, from: Archiver().encode(sidebar)) == refusal)
  }

  @Test func aProtocolThatRefinesArchivableBringsNone() async throws {
    let copies = try await Task.detached { try (roundTrip(Free()).number, roundTrip(FreeValue()).made) }.value
    #expect(copies == (1, .distantPast))
  }

  @Test func aListedModelIsRefusedOnlyWhereItOccurs() async throws {
    let editor = Editor()
    editor.next = editor
    let data = try Archiver().encode(Window(panes: [editor]))
    #expect(try Unarchiver().decode(Window.self, from: data).panes.first is Editor)
    #expect(await elsewhere(Window.self, from: data) == refusal)
    #expect(try await Task.detached { try roundTrip(Window()).panes.count }.value == 0)
  }

  @Test func isolatedConformances() async throws {
    #expect(try roundTrip(Settings()).name == "dark")
    #expect(try await elsewhere([Settings].self, from: Archiver().encode([Settings()])) == refusal)
    #expect(try await elsewhere(Wrapper<Int>.self, from: Archiver().encode(Wrapper(value: 1))) == refusal)
    #expect(try await Task { @Database in try roundTrip(Row()).number }.value == 1)
  }

  @Test(.enabled(if: Machine.isLinux, "Links a program by hand"))
  func aDefaultValueOfTheModulesOwnUnderDefaultIsolation() throws {
    let source = """
      var given = 0
      func next() -> Int { given += 1; return given }
      @Archivable struct Ticket { var number = next() }
      @Archivable struct Stub { var id = UUID() }
      let ticket = try Archiver().encode(Ticket())
      let stub = try Archiver().encode(Stub())
      let loaded = await Task.detached { [ticket, stub] in
        [(try? Unarchiver().decode(Ticket.self, from: ticket)) != nil, (try? Unarchiver().decode(Stub.self, from: stub)) != nil]
      }.value
      print(loaded, given)
      """
    #expect(try Compiler.run(source, flags: ["-default-isolation", "MainActor"]).lines == ["[false, true] 1"])
  }
}
