/// Keeps the stored fields that an `@Archivable` struct does not know, so that even a plain `save` writes them again.
///
///     @Archivable struct Contact {
///       var name = ""
///       var unknown = UnknownFields()
///     }
///
/// Objects keep such fields without it, and so does `update`.
/// Nothing in these fields is instantiated. Two values are equal if they have the same keys.
public struct UnknownFields: Sendable, Hashable {
  private(set) var fields: [(key: String, value: PlistValue)] = []
  private(set) var source: RetainedObjects?
  /// The keys that the unkeyed calls of a coder have written, and that must not be escaped.
  var unkeyed: Set<String> = []
  private var keeper: RetainedObjects.Keeper?

  /// Creates an empty value.
  public init() {}

  init(_ slots: [String: Slot], in session: DecodingSession) throws {
    for (key, slot) in slots.sorted(by: { $0.key < $1.key }) {
      // What a migration set for no property is its own scratch value.
      guard case .stored(let index) = slot else { continue }
      let retained = session.retained
      let keeper = keeper ?? RetainedObjects.Keeper()
      source = retained
      self.keeper = keeper
      fields.append((key, try retained.copy(session.reader.node(Int(index)), from: session.reader, for: keeper)))
    }
  }

  func removing(where isRemoved: (_ key: String) -> Bool) -> UnknownFields {
    var rest = self
    rest.fields.removeAll { isRemoved($0.key) }
    return rest
  }

  var isEmpty: Bool { fields.isEmpty }

  /// The names of the fields, sorted.
  package var keys: [String] { fields.map(\.key) }

  /// Compares the keys.
  public static func == (left: UnknownFields, right: UnknownFields) -> Bool { left.keys == right.keys }

  /// Hashes the keys.
  public func hash(into hasher: inout Hasher) { hasher.combine(keys) }
}

extension EncodingSession {
  func put(_ unknown: UnknownFields, besides layout: RecordLayout) throws {
    guard let source = unknown.source, case .archive = purpose else { return }
    for (key, value) in unknown.fields where !layout.keys.contains(where: { $0.name == key }) {
      put(StoredNames.escaped(key), try copy(value, from: source))
    }
  }
}
