import TestSupport
import Testing

/// One release of an app. It edits what it knows of a project, and tells what it sees.
private protocol Build: SendableMetatype {
  associatedtype Project
  static func edit(_ project: Project, step: Int, expected: inout [String: String])
  static func facts(of project: Project) -> [String: String]
}

private enum First: Build {
  @Archivable struct Task { var text = "" }
  @Archivable enum Status {
    case open
    @ArchiveFallback case other(ArchivedValue)
  }
  struct Options: Codable { var zoom = 1 }
  @Archivable class Item { var label = "" }
  @Archivable final class Project {
    var title = ""
    var tasks: [Task] = []
    var items: [Item] = []
    var status = Status.open
    var options = Options()
  }

  static func edit(_ project: Project, step: Int, expected: inout [String: String]) {
    project.title = "first \(step)"
    project.tasks.reverse()
    project.items[0].label = "label \(step)"
    project.options.zoom = step
    expected.merge(["title": project.title, "label": project.items[0].label, "zoom": "\(step)"]) { $1 }
  }

  static func facts(of project: Project) -> [String: String] {
    ["title": project.title, "label": project.items[0].label, "zoom": "\(project.options.zoom)"]
  }
}

private enum Second: Build {
  @Archivable struct Task {
    var text = ""
    var rank = 0
  }
  @Archivable enum Status {
    case open, closed
    @ArchiveFallback case other(ArchivedValue)
  }
  struct Options: Codable {
    var zoom = 1
    var theme: String?
  }
  @Archivable class Item { var label = "" }
  @Archivable final class Link: Item { var target = "" }
  @Archivable final class Project {
    @ArchiveAllowed static let kinds: [Any.Type] = [Link.self]
    @ArchiveKey(formerNames: ["title"]) var name = ""
    var tasks: [Task] = []
    var items: [Item] = []
    var status = Status.open
    var options = Options()
    weak var selected: Item?
  }

  static func edit(_ project: Project, step: Int, expected: inout [String: String]) {
    project.name = "second \(step)"
    project.tasks[0].rank = step
    (project.items[0] as? Link)?.target = "target \(step)"
    project.options.theme = step == 1 ? nil : "theme \(step)"
    expected["title"] = project.name
    expected["rank of " + project.tasks[0].text] = "\(step)"
    expected["target"] = "target \(step)"
    expected["theme"] = project.options.theme ?? "none"
  }

  static func facts(of project: Project) -> [String: String] {
    let ranks = Dictionary(uniqueKeysWithValues: project.tasks.map { ("rank of " + $0.text, "\($0.rank)") })
    let target = (project.items[0] as? Link)?.target ?? "no link"
    return ranks.merging(["title": project.name, "target": target, "theme": project.options.theme ?? "none"]) { $1 }
  }
}

private enum Third: Build {
  @Archivable struct Task {
    var text = ""
    var rank = 0
    var owner: Item?
  }
  @Archivable enum Status {
    case open(since: Int = 0)
    case closed
    case paused(reason: String)
  }
  @Archivable class Item { var label = "" }
  @Archivable class Link: Item { var target = "" }
  @Archivable(version: 2) final class Video: Link { var seconds = 0 }
  @Archivable final class Project {
    @ArchiveAllowed static let kinds: [Any.Type] = [Link.self, Video.self]
    @ArchiveKey(formerNames: ["name", "title"]) var heading = ""
    var tasks: [Task] = []
    var items: [Item] = []
    var status = Status.open()
    var options = Second.Options()
    weak var selected: Item?
  }

  static func sample() -> Project {
    let project = Project()
    let video = Video()
    project.items = [video]
    project.selected = video
    project.tasks = [Task(text: "a", rank: 7, owner: video), Task(text: "b", rank: 8)]
    project.status = .paused(reason: "holiday")
    project.options.theme = "dark"
    return project
  }

  static func edit(_ project: Project, step: Int, expected: inout [String: String]) {
    project.heading = "third \(step)"
    (project.items[0] as? Video)?.seconds = step
    project.status = step == 1 ? .open(since: 5) : .paused(reason: "step \(step)")
    expected.merge(["title": project.heading, "seconds": "\(step)", "status": "\(project.status)"]) { $1 }
  }

  static func facts(of project: Project) -> [String: String] {
    var facts = Dictionary(uniqueKeysWithValues: project.tasks.map { ("rank of " + $0.text, "\($0.rank)") })
    let video = project.items[0] as? Video
    facts["title"] = project.heading
    facts["label"] = project.items[0].label
    facts["target"] = video?.target ?? "no video"
    facts["seconds"] = video.map { "\($0.seconds)" }
    facts["status"] = "\(project.status)"
    facts["zoom"] = "\(project.options.zoom)"
    facts["theme"] = project.options.theme ?? "none"
    facts["owned"] = project.tasks.filter { $0.owner === video && project.selected === video }.map(\.text).joined()
    return facts
  }
}

private enum Older {
  #if canImport(ObjectiveC)
    @objc(Contact)  // Archives in these tests have this name.
  #endif
  final class Contact: NSObject, NSSecureCoding {
    static var supportsSecureCoding: Bool { true }
    var age: Int

    init?(coder: NSCoder) { age = coder.decodeInteger(forKey: "age") }
    func encode(with coder: NSCoder) { coder.encode(age, forKey: "age") }
  }
  final class Account: Codable { var name = "" }
  #if canImport(ObjectiveC)
    @objc(SharedDataLabel)
  #endif
  final class Label: NSObject, NSSecureCoding {
    static var supportsSecureCoding: Bool { true }
    var text: NSString? = "Ann"

    override init() {}

    init?(coder: NSCoder) {
      text =
        coder.decodeObject(of: NSString.self, forKey: "text") ?? coder.decodeObject(of: NSString.self, forKey: "old")
    }

    func encode(with coder: NSCoder) {
      for key in ["text", "old"] where text != nil { coder.encode(text, forKey: key) }
    }
  }
}

private enum Newer {
  @Archivable final class Contact {
    @ArchiveKey(formerNames: ["age"]) var years = 30
    var tags = ["a"]
  }
  final class Account: Codable {
    var name = ""
    var mail: String? = "a@example.com"
  }
}

private enum Trimmed {
  @Archivable final class Contact { var years = 0 }
  @Archivable(name: "Contact") final class Ignoring {
    var years = 0
    @ArchiveIgnored var tags: [String] = []
  }
  @Archivable(name: "Contact", version: 2) final class Purged { var years = 0 }
}

@Suite struct SharedDataTests {
  private static let builds: [any Build.Type] = [First.self, Second.self, Third.self]

  private func run<Release: Build>(
    _ build: Release.Type, on data: Data, step: Int, format: ArchiveFormat, expected: inout [String: String]
  )
    throws -> Data
  {
    var unarchiver = Unarchiver()
    unarchiver.readsUnknownSubclasses = true
    let project = try unarchiver.decode(Release.Project.self, from: data)
    for (fact, value) in build.facts(of: project) { #expect(value == expected[fact], "\(fact) in \(build)") }
    build.edit(project, step: step, expected: &expected)
    return try Archiver(format: format).encode(project)
  }

  @Test(arguments: ArchiveFormat.allCases)
  func threeBuildsLoadEditAndSaveInEveryOrder(format: ArchiveFormat) throws {
    for order in 0..<81 {
      var expected = Third.facts(of: Third.sample())
      var data = try Archiver(format: format).encode(Third.sample())
      for (step, place) in [1, 3, 9, 27].enumerated() {
        let build = Self.builds[order / place % 3]
        data = try run(build, on: data, step: step, format: format, expected: &expected)
      }
      #expect(try Third.facts(of: Unarchiver().decode(Third.Project.self, from: data)) == expected, "order \(order)")
    }
  }

  @Test func handWrittenAndCodableClassesKeepUnknownKeysToo() throws {
    let contact = try reread(Newer.Contact(), as: Older.Contact.self)
    contact.age += 1
    let stored = try ArchiveGraph(data: Archiver().encode(contact)).root
    #expect(stored?.fields.keys.compactMap(\.string) == ["age", "tags"])
    #expect(try reread(contact, as: Newer.Contact.self).years == 31)
    let account = try reread(Newer.Account(), as: Older.Account.self)
    account.name = "edited"
    let again = try reread(account, as: Newer.Account.self)
    #expect(again.name == "edited" && again.mail == "a@example.com")
  }

  @Test func aKeyThatAClassWritesIsItsOwnEvenIfItWasNotRead() throws {
    let label = try roundTrip(Older.Label())
    label.text = nil
    #expect(try roundTrip(label).text == nil)
  }

  @Test func aRemovedPropertyGoesWhenTheVersionIsRaised() throws {
    func keys(_ value: some Any) throws -> [String]? {
      try ArchiveGraph(data: Archiver().encode(value)).root?.fields.keys.compactMap(\.string)
    }
    #expect(try keys(reread(Newer.Contact(), as: Trimmed.Contact.self)) == ["years", "tags"])
    #expect(try keys(reread(Newer.Contact(), as: Trimmed.Ignoring.self)) == ["years"])
    #expect(try keys(reread(Newer.Contact(), as: Trimmed.Purged.self)) == ["years", "AK.version.Contact"])
  }

  @Test func aNewObjectInheritsNothingFromOneThatHadItsAddress() throws {
    let fresh = try Archiver().encode(Trimmed.Contact())
    for _ in 0..<100 {
      _ = try reread(Newer.Contact(), as: Trimmed.Contact.self)
      #expect(try Archiver().encode(Trimmed.Contact()) == fresh)
    }
  }

  @Test func aRecordWithManyKeys() throws {
    let data = try ArchiveGraph.data(className: "Contact") { _ in
      PlistDictionary((["age"] + (0..<40).map { "key \($0)" }).map { (.string($0), .integer(1)) })
    }
    let contact = try Unarchiver().decode(Older.Contact.self, from: data)
    contact.age = 2
    let stored = try ArchiveGraph(data: Archiver().encode(contact)).root
    #expect(stored?.fields.count == 41 && stored?.fields["age"] == .integer(2))
  }

  @Test func aLongChainInAnUnknownField() throws {
    let data = try ArchiveGraph.data(className: "Contact") { graph in
      var links = [PlistValue.uid(0)]
      for _ in 0..<10_000 {
        links.append(graph.add(.object(.init(className: "Link", fields: ["previous": links[links.count - 1]]))))
      }
      return ["history": graph.add(.object(.init(className: "NSArray", fields: ["NS.objects": .array(links)])))]
    }
    let copy = try inThreads { _ in try Archiver().encode(Unarchiver().decode(Trimmed.Contact.self, from: data)) }[0]
    #expect(try ArchiveGraph(data: copy).objectIDs.count == 10_002)
  }

  @Test func ofTwoKeysWithoutAMarkTheCurrentOneWins() throws {
    let data = try ArchiveGraph.data(className: "Contact") { _ in ["age": .integer(1), "years": .integer(2)] }
    #expect(try Unarchiver().decode(Newer.Contact.self, from: data).years == 2)
  }

  @Test func anUnknownCaseWithoutAFallbackNamesLaterVersions() {
    #expect(failure { try reread("archived", as: Third.Status.self) }?.remedy?.hasPrefix("If a later version") == true)
  }

  @Test func fallbackCasesStayApart() throws {
    let cases = try reread([Third.Status.closed, .paused(reason: "a")], as: [First.Status].self)
    #expect(try "\(reread(cases, as: [Third.Status].self))" == "\([Third.Status.closed, .paused(reason: "a")])")
  }
}
