import StoreSupport
import TestSupport
import Testing

@Suite(.timeLimit(.minutes(5))) struct SuspensionTests {
  /// How many locks of any kind this process holds on files in a folder, as Linux shows them for each descriptor.
  private func lockCount(in scratch: Scratch) throws -> Int {
    try FileManager.default.contentsOfDirectory(atPath: "/proc/self/fd").reduce(0) { count, descriptor in
      // Other tests open and close descriptors meanwhile.
      let file = try? FileManager.default.destinationOfSymbolicLink(atPath: "/proc/self/fd/" + descriptor)
      guard file?.hasPrefix(scratch.path) == true else { return count }
      let info = try? String(contentsOfFile: "/proc/self/fdinfo/" + descriptor, encoding: .utf8)
      return count + (info ?? "").split(separator: "\n").count { $0.hasPrefix("lock:") }
    }
  }

  @Test(.enabled(if: Machine.isLinux), arguments: Schemes.plain + ["through+lmdb", "zlib+cache+lmdb"])
  func aSuspendedStoreHoldsNoLockAndGoesOnAfterwards(scheme: String) throws {
    let scratch = try Scratch()
    let url = scratch.url(scheme, options: scheme.contains("cache") ? "capacity=1000000" : "")
    let archives = try Archives(url: url, backends: .withPlugins)
    try archives.save(1, forKey: "count")
    #expect(try archives.load(Int.self, forKey: "count") == 1)
    // These backends hold locks between calls, which shows that the count can see them.
    if scheme.hasSuffix("lmdb") || scheme == "sqlite" { #expect(try lockCount(in: scratch) > 0) }

    try archives.suspend()
    #expect(failure { try archives.save(9, forKey: "count") }?.kind == .suspended)
    #expect(failure { try archives.load(Int.self, forKey: "count") }?.kind == .suspended)
    #expect(try lockCount(in: scratch) == 0)

    let appExtension = try Archives(url: url, backends: .withPlugins)
    #expect(try appExtension.update(Int.self, forKey: "count") { ($0 ?? 0) + 1 } == 2)
    try appExtension.close()
    archives.resume()
    #expect(try archives.update(Int.self, forKey: "count") { ($0 ?? 0) + 1 } == 3)
  }

  @Test(.enabled(if: Machine.isLinux), arguments: ["file", "lmdb"] + Schemes.plain.filter { $0 == "sqlite" })
  func busyWritersLeaveNoLockAndLoseNoWrite(scheme: String) throws {
    let scratch = try Scratch()
    let archives = try Archives(url: scratch.url(scheme, options: "durability=relaxed"))
    let isDone = Monitor(false)
    let commitCounts = try inThreads(5) { thread in
      guard thread > 0 else {
        defer { isDone.withLock { $0 = true } }
        for _ in 0..<20 {
          usleep(10_000)
          try archives.suspend()
          #expect(try lockCount(in: scratch) == 0)
          archives.resume()
        }
        return 0
      }
      var count = 0
      while !isDone.withLock({ $0 }) || count == 0 {
        do {
          try archives.transaction { try $0.update(Int.self, forKey: "count") { ($0 ?? 0) + 1 } }
          count += 1
        } catch let error as ArchiveError where error.kind == .suspended {
          usleep(500)
        }
      }
      return count
    }
    #expect(try archives.load(Int.self, forKey: "count") == commitCounts.reduce(0, +))
  }

  @Test func longWorkStopsAtItsNextStepAndCanBeRunAgain() throws {
    let archives = try Archives(url: Scratch().url("lmdb", options: "durability=relaxed"))
    let numbers = archives.collection("numbers", of: Int.self)
    try archives.batch { for number in 0..<5000 { try $0.save(number, forKey: "\(number)", in: numbers) } }
    let indexedCount = Monitor(0)
    let byParity = ArchiveIndex<Int, Int>("parity") { number in
      let isHundredth = indexedCount.withLock { count in
        count += 1
        return count == 100
      }
      if isHundredth { Self.suspendOnAnotherThread(archives) }
      return number % 2
    }
    let even = numbers.indexed(by: byParity).query(byParity, equals: 0)
    #expect(failure { try even.count() }?.kind == .suspended)
    #expect(indexedCount.withLock { $0 } < 2500)
    archives.resume()
    #expect(try even.count() == 2500)
    #expect(try archives.verify().damaged.isEmpty)
  }

  @Test(arguments: [true, false])
  func aCopyStopsWhenEitherStoreIsSuspended(suspendsSource: Bool) throws {
    let source = try Archives(url: "memory:")
    let destination = try Archives(url: "memory:")
    try source.batch { for number in 0..<5000 { try $0.save(number, forKey: "\(number)") } }
    let suspended = suspendsSource ? source : destination
    let error = failure { try source.copy(to: destination) { _ in Self.suspendOnAnotherThread(suspended) } }
    #expect(error?.kind == .suspended)
    suspended.resume()
    #expect(try source.copy(to: destination).damaged.isEmpty)
    #expect(try destination.count() == 5000)
  }

  @Test func aClosureCannotSuspendItsOwnStore() throws {
    let archives = try Archives(url: "memory:")
    #expect(failure { try archives.transaction { _ in try archives.suspend() } }?.kind == .unsupported)
    let numbers = archives.collection("numbers", of: Int.self)
    try numbers.save(1, forKey: "one")
    let refused = numbers.query().filter { _ in failure { try archives.suspend() }?.kind == .unsupported }
    #expect(try refused.count() == 1)
  }

  @Test(arguments: Schemes.plain.filter { $0 == "lmdb" || $0 == "sqlite" }, [false, true])
  func aStoreThatIsTakenAwayMeanwhileIsNoticed(scheme: String, isReplaced: Bool) throws {
    let scratch = try Scratch()
    let url = scratch.url(scheme, name: "group/store")
    let archives = try Archives(url: url)
    try archives.save(1, forKey: "count")
    try archives.suspend()
    try FileManager.default.moveItem(atPath: scratch["group"], toPath: scratch["elsewhere"])
    if isReplaced { try Archives(url: url).save(2, forKey: "count") }
    archives.resume()
    #expect(failure { try archives.load(Int.self, forKey: "count") }?.isErrno(ESTALE) == true)
    #expect(failure { try archives.save(3, forKey: "count") }?.isErrno(ESTALE) == true)
  }

  @Test(arguments: Schemes.plain.filter { $0 == "lmdb" || $0 == "sqlite" })
  func anotherHandleMayCompactMeanwhile(scheme: String) throws {
    let url = try Scratch().url(scheme)
    let archives = try Archives(url: url)
    try archives.save(1, forKey: "count")
    try archives.suspend()
    try Archives(url: url).compact()
    archives.resume()
    #expect(try archives.update(Int.self, forKey: "count") { ($0 ?? 0) + 1 } == 2)
  }

  @Test func aSuspendedStoreCanBeClosedAndAClosedOneSuspended() throws {
    let archives = try Archives(url: Scratch().url("lmdb"))
    try archives.save(1, forKey: "count")
    try archives.suspend()
    try archives.close()
    try archives.suspend()
    archives.resume()
    #expect(failure { try archives.count() }?.kind == .closed)
  }

  @MainActor @Test func observersWaitWithoutAnErrorAndCatchUp() async throws {
    let url = try Scratch().url("lmdb")
    let archives = try Archives(url: url)
    let appExtension = try Archives(url: url)
    let earlier = ObservedQuery(archives.collection("numbers", of: Int.self).query())
    let volume = ObservedValue(key: "volume", default: 0, in: archives)
    try await wait { earlier.isLoaded && volume.isLoaded }

    try await archives.suspend()
    let later = ObservedQuery(earlier.query)
    let firstState = Task { try await archives.values(Int.self, forKey: "numbers:one").first { @Sendable _ in true } }
    volume.value = 7
    let refusal = await #expect(throws: ArchiveError.self) { try await volume.flush() }
    #expect(refusal?.kind == .suspended)
    try await appExtension.save(1, forKey: "numbers:one")
    try await Task.sleep(for: .milliseconds(700))
    #expect(earlier.entries.isEmpty && !later.isLoaded && volume.value == 7)
    #expect(earlier.error == nil && later.error == nil && volume.error == nil)

    archives.resume()
    #expect(try await firstState.value == 1)
    try await wait { earlier.entries.map(\.value) == [1] && later.entries.map(\.value) == [1] }
    _ = try await appExtension.values(Int.self, forKey: "volume").first { @Sendable in $0 == 7 }
    try await volume.flush()
  }

  /// Returns once the store refuses calls. The suspension itself goes on waiting for the call that this is made from.
  private static func suspendOnAnotherThread(_ archives: Archives) {
    Thread.detachNewThread { #expect(throws: Never.self) { try archives.suspend() } }
    #expect(throws: Never.self) { try waitUntil { failure { try archives.contains(key: "any") }?.kind == .suspended } }
  }
}
