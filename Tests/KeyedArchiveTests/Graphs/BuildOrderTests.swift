import Synchronization
import TestSupport
import Testing

private struct Hop: Codable { @Archived var to: Stage }

@Archivable private final class Stage {
  var hops: [Hop] = []
  weak var previous: Stage?
}

private enum Before {
  @Archivable final class Step {
    var id = 0
    var next: Step?
    weak var previous: Step?
  }

  @Archivable final class Person { var friend: Person? }

  @Archivable final class Book {
    var author: Person?
    var reviewer: Person?
    var spare: Book?
  }
}

private enum After {
  @Archivable(version: 2) final class Step {
    var id = 0
    var next: Step?
    weak var previous: Step?
    var remaining = 0

    @ArchiveMigration(from: 1) static func count(_ record: inout ArchiveRecord) throws {
      Witness.begin(try record.value(Int.self, forKey: "id"))
      record.set(try record.value(Step?.self, forKey: "next").map { $0.remaining + 1 } ?? 0, forKey: "remaining")
    }
  }

  @Archivable(formerNames: ["Person"]) final class Author { var friend: Author? }
  @Archivable(formerNames: ["Person"]) final class Reviewer { var friend: Reviewer? }

  @Archivable final class Book {
    var author: Author?
    var reviewer: Reviewer?
    var spare: Book?
  }
}

@Archivable private final class Report {
  var pages: [Page] = []
  var summary: Summary?
}

@Archivable private final class Page { weak var report: Report? }

#if canImport(ObjectiveC)
  @objc(BuildOrderSummary)
#endif
private final class Summary: NSObject, NSSecureCoding {
  static var supportsSecureCoding: Bool { true }
  weak var report: Report?
  var pageCount = 0

  init(of report: Report) { self.report = report }

  init?(coder: NSCoder) {
    report = coder.decodeValue(Report.self, forKey: "report")
    pageCount = report?.pages.count { $0.report != nil } ?? -1
  }

  func encode(with coder: NSCoder) { coder.encode(report, forKey: "report") }
}

/// It cannot allow cycles, since it needs its children before `super.init()`.
#if canImport(ObjectiveC)
  @objc(BuildOrderParent)
#endif
private final class Parent: NSObject, NSSecureCoding {
  static var supportsSecureCoding: Bool { true }
  let children: [Child]

  init(_ children: [Child]) { self.children = children }

  init?(coder: NSCoder) {
    guard let children = coder.decodeValue([Child].self, forKey: "children") else { return nil }
    self.children = children
  }

  func encode(with coder: NSCoder) { coder.encode(children, forKey: "children") }
}

#if canImport(ObjectiveC)
  @objc(BuildOrderChild)
#endif
private final class Child: NSObject, NSSecureCoding {
  static var supportsSecureCoding: Bool { true }
  weak var parent: Parent?

  override init() {}

  init?(coder: NSCoder) {
    super.init()
    coder.allowCycles(through: self)
    parent = coder.decodeObject(of: Parent.self, forKey: "parent")
  }

  func encode(with coder: NSCoder) { coder.encodeConditionalObject(parent, forKey: "parent") }
}

@Suite struct BuildOrderTests {
  @Test(arguments: [false, true])
  func eachMigrationOfALongChainRunsOnceAndSeesTheRest(leadsBack: Bool) throws {
    let results = try inThreads { _ in
      let steps = (0..<10_000).map { _ in Before.Step() }
      for (id, step) in steps.enumerated().dropFirst() {
        step.id = id
        steps[id - 1].next = step
        step.previous = leadsBack ? steps[id - 1] : nil
      }
      let witness = Witness()
      let first = try Witness.$current.withValue(witness) { try reread(steps[0], as: After.Step.self) }
      let copies = Array(sequence(first: first, next: \.next))
      defer {
        for (step, copy) in zip(steps, copies) {
          step.next = nil
          copy.next = nil
        }
      }
      return witness.begun.withLock { $0.sorted() } == Array(0..<10_000) && first.remaining == 9999
        && (copies[9999].previous === copies[9998]) == leadsBack
    }
    #expect(results == [true])
  }

  @Test(arguments: [false, true])
  func archivedValuesShareObjectsWithTheEnclosingGraph(leadsBack: Bool) throws {
    let results = try inThreads { _ in
      let stages = (0..<5000).map { _ in Stage() }
      for (stage, next) in zip(stages, stages.dropFirst()) {
        stage.hops = [Hop(to: next), Hop(to: next)]
        next.previous = leadsBack ? stage : nil
      }
      let copies = Array(sequence(first: try roundTrip(stages[0]), next: \.hops.first?.to))
      defer { for stage in stages + copies { stage.hops = [] } }
      return copies.count == 5000 && copies[0].hops[1].to === copies[1]
        && (copies[1].previous === copies[0]) == leadsBack
    }
    #expect(results == [true])
  }

  @Test func anArchivedValueThatWasStoredAsDataStillLoads() throws {
    let stage = Stage()
    stage.hops = [Hop(to: Stage())]
    #expect(try reread(["to": Archiver().encode(stage)], as: Hop.self).to.hops.count == 1)
    let data = try Archiver().encode(1)
    #expect(try roundTrip(Archived(wrappedValue: data)).wrappedValue == data)
  }

  @Test func oneStoredClassCanBeReadAsTwoInATallGraph() throws {
    func chain() -> Before.Person? {
      (0..<40).reduce(nil) { friend, _ in
        let person = Before.Person()
        person.friend = friend
        return person
      }
    }
    let book = Before.Book()
    let spare = Before.Book()
    book.author = chain()
    book.spare = spare
    spare.reviewer = chain()
    let reviewer = try #require(try reread(book, as: After.Book.self).spare?.reviewer)
    #expect(Array(sequence(first: reviewer, next: \.friend)).count == 40)
  }

  @Test func anErrorFarDownIsReportedAsItself() throws {
    let errors = try inThreads { _ in
      let steps = (0..<5000).map { _ in Before.Step() }
      for (id, step) in steps.enumerated().dropFirst() {
        step.id = id
        steps[id - 1].next = step
      }
      defer { for step in steps { step.next = nil } }
      let data = try ArchiveGraph.editing(Archiver().encode(steps[0]), className: "Step") {
        if $0.fields["id"] == .integer(4990) { $0.fields["id"] = .real(0.5) }
      }
      return failure { try Unarchiver().decode(Before.Step.self, from: data) }
    }
    #expect(errors[0]?.kind == .typeMismatch && errors[0]?.path.hasSuffix("next.next.id") == true)
  }

  @Test func weakLinksAreCutBeforeOthers() throws {
    let report = Report()
    report.pages = [Page(), Page(), Page()]
    report.summary = Summary(of: report)
    for page in report.pages { page.report = report }
    #expect(try roundTrip(report).summary?.pageCount == 3)
  }

  @Test func oneClassThatAllowsCyclesIsEnoughFromEitherEnd() throws {
    let parent = Parent([Child(), Child(), Child()])
    for child in parent.children { child.parent = parent }
    let copy = try roundTrip(parent)
    #expect(copy.children.count == 3 && copy.children.allSatisfy { $0.parent === copy })
    let both = try roundTrip([parent.children[1], parent], allowing: [Parent.self, Child.self])
    #expect((both[0] as? Child)?.parent === both[1] && (both[1] as? Parent)?.children[1] === both[0])
  }
}
