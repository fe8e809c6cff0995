import StoreSupport

/// The unknown fields of the values that one call has loaded, which structs cannot carry themselves.
final class LeftoverLog: Sendable {
  /// By key and by type, since what one type does not know, another may.
  private let entries = Monitor<[String: [ObjectIdentifier: Leftovers]]>([:])

  func set(_ leftovers: Leftovers?, of type: Any.Type, forKey key: String) {
    entries.withLock { entries in
      guard leftovers != nil || entries[key] != nil else { return }
      entries[key, default: [:]][Self.identity(of: type)] = leftovers
    }
  }

  func leftovers(of type: Any.Type, forKey key: String) -> Leftovers? {
    entries.withLock { $0[key]?[Self.identity(of: type)] }
  }

  func forget(_ key: String) { entries.withLock { $0[key] = nil } }

  func forgetAll(where isDone: (_ key: String) -> Bool) {
    entries.withLock { entries in entries = entries.filter { !isDone($0.key) } }
  }

  /// A load gives an optional, which is often saved as it is.
  private static func identity(of type: Any.Type) -> ObjectIdentifier {
    ObjectIdentifier((type as? any AnyOptional.Type)?.wrappedType ?? type)
  }
}

private protocol AnyOptional {
  static var wrappedType: Any.Type { get }
}

extension Optional: AnyOptional {
  fileprivate static var wrappedType: Any.Type { Wrapped.self }
}
