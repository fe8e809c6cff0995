import StoreSupport
import TestSupport
import Testing

/// In each test, one observer is stuck until the test ends. So another that had to wait for it would never be heard.
@Suite(.timeLimit(.minutes(10))) struct ObserverIsolationTests {
  private let store = InterceptedStore()
  private let archives: Archives
  private let gate = Gate()

  init() { archives = Archives(store: store) }

  /// Checks that an observer of a sound key hears each write while `trouble` lasts.
  private func expectWritesAreHeard(after trouble: () async throws -> Void) async throws {
    defer { gate.open() }
    var quick = archives.values(Int.self, forKey: "quick").makeAsyncIterator()
    _ = try await quick.next()
    try await trouble()
    for number in 1...3 {
      try await archives.save(number, forKey: "quick")
      #expect(try await quick.next() == number)
    }
  }

  /// Returns once the first state has arrived.
  private func follow(_ observation: ArchiveObservation<some Sendable>) async throws {
    let hasState = Gate()
    Task { for try await _ in observation { hasState.open() } }
    try await hasState.opening()
  }

  @Test func manySlowClosures() async throws {
    try await expectWritesAreHeard {
      for _ in 0..<80 { Task { for try await _ in archives.observe({ _ in gate.wait() }) { break } } }
      while gate.waitingCount < 80 { try await Task.sleep(for: .milliseconds(1)) }
    }
  }

  @Test func anIndexBuild() async throws {
    try await archives.save(1, forKey: "n:1")
    let index = ArchiveIndex<Int, Int>("value") { [gate] in
      gate.wait()
      return $0
    }
    let numbers = archives.collection("n", of: Int.self)
    try await expectWritesAreHeard {
      Task { for try await _ in archives.observe({ try $0.entries(numbers.query(index)).count }) { break } }
      while gate.waitingCount == 0 { try await Task.sleep(for: .milliseconds(1)) }
    }
  }

  @Test(arguments: [false, true])
  func aReadThatHangs(isRange: Bool) async throws {
    try await archives.save(1, forKey: "slow")
    try await expectWritesAreHeard {
      try await follow(
        archives.observe {
          try isRange ? $0.entries(Int.self, prefix: "slow").count : $0.load(Int.self, forKey: "slow")
        })
      store.beforeEachRead { [gate] in if $0 == "slow" { gate.wait() } }
    }
  }

  @Test func aKeyThatFailsAndThenRecovers() async throws {
    let hasRecovered = Gate()
    let hasState = Gate()
    Task {
      for try await number in archives.values(Int.self, forKey: "bad") {
        number == 1 ? hasRecovered.open() : hasState.open()
      }
    }
    try await expectWritesAreHeard {
      try await hasState.opening()
      store.beforeEachRead { if $0 == "bad" { throw ArchiveError(.storage, "I/O error") } }
    }
    store.beforeEachRead { _ in }
    try await archives.save(1, forKey: "bad")
    try await hasRecovered.opening()
  }

  #if Encryption
    @Test func theSameValueEncryptedAnewIsNoChange() async throws {
      let settings = try Archives(url: Scratch().url("encrypted+memory"))
      try await settings.save(14, forKey: "size")
      var sizes = settings.values(Int.self, forKey: "size").makeAsyncIterator()
      #expect(try await sizes.next() == 14)
      try await settings.save(14, forKey: "size")
      Task {
        try await Task.sleep(for: .milliseconds(300))
        try await settings.save(18, forKey: "size")
      }
      #expect(try await sizes.next() == 18)
    }
  #endif
}

private final class Gate: Sendable {
  private let state = Monitor((isOpen: false, waitingCount: 0))

  var waitingCount: Int { state.withLock { $0.waitingCount } }

  func wait() {
    state.withLock { $0.waitingCount += 1 }
    state.withLock(when: { $0.isOpen }) { _ in }
  }

  func opening() async throws { while !state.withLock({ $0.isOpen }) { try await Task.sleep(for: .milliseconds(1)) } }

  func open() {
    state.withLock { $0.isOpen = true }
    state.wakeAll()
  }
}
