/// A collection with a unique index and an ordinary one, for the tests of moves and exports.
package struct Members: Sendable {
  @Archivable package struct Member: Equatable, Sendable {
    package var email: String
    package var age: Int
  }

  package static let byEmail = ArchiveIndex<Member, String>("email", unique: true) { $0.email }
  package static let byAge = ArchiveIndex<Member, Int>("age") { $0.age }

  package let archives: Archives
  package let all: ArchiveCollection<Member>

  package init(_ archives: Archives) {
    self.archives = archives
    all = archives.collection("members", of: Member.self).indexed(by: Self.byEmail).indexed(by: Self.byAge)
  }

  package static func member(_ number: Int) -> Member { Member(email: "m\(number)@example.com", age: number % 10) }

  package func add(_ numbers: Range<Int>) throws {
    try archives.batch { batch in
      for number in numbers { try batch.save(Self.member(number), forKey: "\(number)", in: all) }
    }
  }

  /// How many members have an age, going by the index alone.
  package func count(aged age: Int) throws -> Int { try all.query(Self.byAge, equals: age).count() }
}

/// What a test's `progress` throws to stop long work between two steps.
package struct Interruption: Error {
  package init() {}
}

extension Archives {
  /// Begins a move, and stops it once it has copied that many values.
  package func moveInPart(to destination: Archives, valueCount: Int = 1) throws {
    do {
      try move(to: destination) { if $0.stage == .values, $0.doneCount >= valueCount { throw Interruption() } }
      throw Child.Failure(description: "the move was not interrupted")
    } catch is Interruption {}
  }
}
