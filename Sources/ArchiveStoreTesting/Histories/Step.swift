/// One step of a history, which is a list of calls that `HistoryRun` makes on a store and mirrors in a dictionary.
enum Step: Sendable {
  case write(Write)
  /// Reads a key, and keeps its revision for a later condition.
  case remember(String, via: Handle)
  case compact(via: Handle)
  /// Compares all that the store holds with the dictionary.
  case compare(via: Handle)
  /// Compares many pages of listings and scans, in both directions.
  case comparePages
  /// Closes all handles, opens the store again and compares it.
  case reopen

  /// Which of two handles on the same store makes a call.
  enum Handle: Sendable { case first, second }

  struct Write: Sendable {
    var changes: [StoreBatch.Change]
    var conditions: [Condition] = []
    var handle = Handle.first
    var isExclusive = false
  }

  enum Condition: Sendable {
    case absent(String)
    /// The revision that the key has just before the write.
    case current(String)
    /// The revision that the last ``Step/remember(_:via:)`` has read. Without one, the condition is left out.
    case remembered(String)
  }

  static func set(_ key: String, _ data: Data?, via handle: Handle = .first) -> Step {
    .write(Write(changes: [.init(key: key, data: data)], handle: handle))
  }

  /// One batch that gives each key its own name as its value.
  static func setAll(_ keys: [String]) -> Step {
    .write(Write(changes: keys.map { .init(key: $0, data: Data(text: $0)) }))
  }

  static func removeAll(_ keys: [String]) -> Step { .write(Write(changes: keys.map { .init(key: $0, data: nil) })) }

  var handle: Handle? {
    switch self {
    case .write(let write): write.handle
    case .remember(_, let handle), .compact(let handle), .compare(let handle): handle
    case .comparePages, .reopen: nil
    }
  }

  /// The same step through the first handle.
  var throughFirstHandle: Step {
    switch self {
    case .write(var write):
      write.handle = .first
      return .write(write)
    case .remember(let key, _): return .remember(key, via: .first)
    case .compact: return .compact(via: .first)
    case .compare: return .compare(via: .first)
    case .comparePages, .reopen: return self
    }
  }
}

extension Step: CustomStringConvertible {
  var description: String {
    let action =
      switch self {
      case .write(let write): write.description
      case .remember(let key, _): "read \(key.quoted) and keep its revision"
      case .compact: "compact"
      case .compare: "read everything"
      case .comparePages: "list and scan pages"
      case .reopen: "close the store and open it again"
      }
    return handle == .second ? "through a second handle, " + action : action
  }
}

extension Step.Write: CustomStringConvertible {
  var description: String {
    let listed = changes.prefix(4).map {
      $0.data == nil ? "remove \($0.key.quoted)" : "set \($0.key.quoted) to \($0.data.summary)"
    }
    let rest = changes.count > 4 ? ["and \(changes.count - 4) more changes"] : []
    let demands = conditions.map {
      switch $0 {
      case .absent(let key): "if \(key.quoted) is absent"
      case .current(let key): "if \(key.quoted) has the revision that it has just been read with"
      case .remembered(let key): "if \(key.quoted) has the kept revision"
      }
    }
    let parts = (changes.isEmpty ? ["no change"] : listed) + rest + demands
    return (isExclusive ? "applyExclusively: " : "apply: ") + parts.joined(separator: ", ")
  }
}
