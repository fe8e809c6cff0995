import ArchiveKit
import StoreSupport

extension Command {
  static let watch = Command(
    usage: "watch URL [PREFIX]", summary: "Print the keys that change, until interrupted",
    details: """
      Each line is a mark and a key: = for those there at the start, then + added, ~ changed and - removed or expired.
      Changes that follow each other quickly can show as one. The store need not exist yet.
      """,
    examples: ["watch lmdb:///var/lib/app", "watch defaults:com.example.app window."], operandCount: 1...2,
    keyPosition: 1
  ) { arguments, console in
    var known: [String: Data]?
    let states = try arguments.store(0, for: .planning).observe { [prefix = arguments.optional(1) ?? ""] snapshot in
      try Dictionary(
        uniqueKeysWithValues: snapshot.keys(prefix: prefix).map { key in
          do {
            return (key, try snapshot.loadData(forKey: key) ?? Data())
          } catch let error as ArchiveError where error.isAboutValue {
            return (key, Data("\(error)".utf8))
          }
        })
    }
    for state in BlockingSequence(states) {
      let state = try state.get()
      for key in Set(state.keys).union((known ?? [:]).keys).sorted() where state[key] != known?[key] {
        let mark = known == nil ? "= " : state[key] == nil ? "- " : known?[key] == nil ? "+ " : "~ "
        try console.line(key: key, after: mark)
      }
      try console.flush()
      if console.isClosed { break }
      known = state
    }
    return true
  }
}

/// Turns an observation into a blocking sequence. A state that has not been taken yet is replaced by the next one.
///
/// Commands are synchronous, so that they run on the main thread with its large stack.
private struct BlockingSequence<Value: Sendable>: Sequence, IteratorProtocol {
  private let slot = Monitor<Result<Value, any Error>??>(nil)

  init(_ states: ArchiveObservation<Value>) {
    Task { [slot] in
      func offer(_ state: Result<Value, any Error>?) {
        slot.withLock { $0 = .some(state) }
        slot.wakeAll()
      }
      do {
        for try await state in states { offer(.success(state)) }
        offer(nil)
      } catch {
        offer(.failure(error))
      }
    }
  }

  func next() -> Result<Value, any Error>? { slot.withLock(when: { $0 != nil }) { $0.take() } ?? nil }
}
