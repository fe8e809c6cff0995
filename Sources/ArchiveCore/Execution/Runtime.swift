import StoreSupport
import Synchronization

/// The state that all stores of a process share: the environment, the storage threads and a count of commits.
///
/// Programs use `shared`. The simulator creates one runtime for each program that it simulates.
package final class Runtime: Sendable {
  static let shared = Runtime(SystemEnvironment())

  let environment: any Environment
  let threads: StorageThreads
  private let commits = Atomic(0)
  private let hasListeners = Atomic(false)
  private let listeners = Monitor<[any Waker]>([])

  package init(_ environment: any Environment) {
    self.environment = environment
    threads = StorageThreads(environment: environment)
  }

  /// How many commits this process has made, to any store. Two handles may name the same store without knowing it, so
  /// there is no count for each store.
  var commitCount: Int { commits.load(ordering: .sequentiallyConsistent) }

  func engine(for layers: LayerStack, options: Engine.Options) -> Engine {
    Engine(layers, options: options, environment: environment, didCommit: noteCommit)
  }

  /// Counts a commit, and wakes the threads in `waitForCommit`.
  @Sendable func noteCommit() {
    commits.add(1, ordering: .sequentiallyConsistent)
    guard hasListeners.load(ordering: .sequentiallyConsistent) else { return }
    let wakers = listeners.withLock { listeners in
      hasListeners.store(false, ordering: .sequentiallyConsistent)
      return exchange(&listeners, with: [])
    }
    for waker in wakers { waker.wake() }
  }

  /// Waits until the commit count differs from `count`, `waker` is woken, `descriptor` is readable or `limit` has
  /// passed. Returns whether `descriptor` is readable.
  func waitForCommit(after count: Int, at waker: any Waker, orFor descriptor: Int32?, upTo limit: Duration)
    -> Bool
  {
    listeners.withLock { listeners in
      listeners.append(waker)
      hasListeners.store(true, ordering: .sequentiallyConsistent)
    }
    defer { listeners.withLock { $0.removeAll { $0 === waker } } }
    return waker.wait(orFor: descriptor, upTo: commitCount == count ? limit : .zero)
  }
}
