import StoreSupport

/// The unknown fields of the values that one call has loaded, which structs cannot carry themselves.
final class LeftoverLog: Sendable {
  private let entries = Monitor<[String: (type: Any.Type, leftovers: Leftovers)]>([:])

  func keep(_ leftovers: Leftovers, of type: Any.Type, forKey key: String) {
    entries.withLock { $0[key] = (type, leftovers) }
  }

  /// Nil if the key was loaded as another type, whose unknown fields this one may know.
  func leftovers(of type: Any.Type, forKey key: String) -> Leftovers? {
    entries.withLock { $0[key].flatMap { $0.type == type ? $0.leftovers : nil } }
  }

  func forget(_ key: String) { entries.withLock { $0[key] = nil } }

  func forgetAll(where isDone: (_ key: String) -> Bool) {
    entries.withLock { entries in entries = entries.filter { !isDone($0.key) } }
  }
}
