import StoreSupport
import Synchronization

/// What all stores of a process share. Only the simulator makes others, one for each program that it runs.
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

  /// How many commits this process has made. Which stores are the same one is not known here, so it counts all.
  var commitCount: Int { commits.load(ordering: .sequentiallyConsistent) }

  func engine(for layers: LayerStack, options: Engine.Options) -> Engine {
    Engine(layers, options: options, environment: environment, didCommit: noteCommit)
  }

  @Sendable func noteCommit() {
    commits.add(1, ordering: .sequentiallyConsistent)
    guard hasListeners.load(ordering: .sequentiallyConsistent) else { return }
    let wakers = listeners.withLock { listeners in
      hasListeners.store(false, ordering: .sequentiallyConsistent)
      return exchange(&listeners, with: [])
    }
    for waker in wakers { waker.wake() }
  }

  /// Waits until the number of commits is no longer `count`, or as ``Waker/wait(orFor:upTo:)`` does.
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
