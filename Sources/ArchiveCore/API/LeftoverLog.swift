import StoreSupport

/// The unknown fields of the values that one call has loaded, which structs cannot carry themselves.
final class LeftoverLog: Sendable {
  private struct Entries {
    /// By key and by type, since what one type does not know, another may.
    var byKey: [String: [ObjectIdentifier: Leftovers]] = [:]
    /// The keys whose values had none. They must not get those of an equal value.
    var plainKeys: Set<String> = []
    var byDigest: [ObjectIdentifier: [Int: Leftovers]] = [:]
  }

  private let entries = Monitor(Entries())
  private let followsMoves: Bool

  /// With `followsMoves`, a value that is saved unchanged under another key takes its fields along.
  init(followsMoves: Bool = false) { self.followsMoves = followsMoves }

  func set(_ leftovers: Leftovers?, of type: Any.Type, forKey key: String) {
    entries.withLock { entries in
      if followsMoves, leftovers == nil { entries.plainKeys.insert(key) }
      guard leftovers != nil || entries.byKey[key] != nil else { return }
      entries.byKey[key, default: [:]][Self.identity(of: type)] = leftovers
      if followsMoves, let leftovers {
        entries.byDigest[Self.identity(of: type), default: [:]][leftovers.digest] = leftovers
      }
    }
  }

  /// Nil if no value of this type has had any.
  func predecessors(of type: Any.Type, forKey key: String) -> Predecessors? {
    entries.withLock { entries in
      guard !entries.byKey.isEmpty || !entries.byDigest.isEmpty else { return nil }
      let replaced = entries.byKey[key]?[Self.identity(of: type)]
      let others = replaced == nil && entries.plainKeys.contains(key) ? nil : entries.byDigest[Self.identity(of: type)]
      return replaced == nil && others == nil ? nil : Predecessors(replaced: replaced, others: others ?? [:])
    }
  }

  var isEmpty: Bool { entries.withLock { $0.byKey.isEmpty } }

  func forget(_ key: String) { entries.withLock { $0.byKey[key] = nil } }

  func forgetAll(where isDone: (_ key: String) -> Bool) {
    entries.withLock { entries in entries.byKey = entries.byKey.filter { !isDone($0.key) } }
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
