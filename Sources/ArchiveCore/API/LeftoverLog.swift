import StoreSupport

/// Remembers the *leftovers* of the values that one call has loaded: stored fields that the model does not know, for
/// example because a later version of the app wrote them.
///
/// A struct has nowhere to keep such fields. So a call that loads and then saves, such as `update` or a transaction,
/// records them here and writes them back with the saved value.
final class LeftoverLog: Sendable {
  private struct Entries {
    /// Maps a key and then a type to their leftovers. The type matters, since a field that one type does not know may
    /// be known to another.
    var byKey: [String: [ObjectIdentifier: Leftovers]] = [:]
    /// The keys whose values had no leftovers. Saving one of these must not pick up the leftovers of an equal value
    /// from `byDigest`.
    var plainKeys: Set<String> = []
    /// Maps a type and then a value's digest to their leftovers, for values that are saved under another key.
    var byDigest: [ObjectIdentifier: [Int: Leftovers]] = [:]
  }

  private let entries = Monitor(Entries())
  private let followsMoves: Bool

  /// With `followsMoves`, a value that is saved unchanged under another key takes its leftovers along. (This has
  /// nothing to do with moving a store.)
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

  /// Returns the leftovers that a value saved under `key` may inherit, or nil if there are none for its type.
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

  /// Treats `T?` as `T`, since a load returns an optional, which callers often save without unwrapping it.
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
