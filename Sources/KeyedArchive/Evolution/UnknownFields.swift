/// Keeps the stored fields that an `@Archivable` struct does not know, so that even a plain `save` writes them again.
///
/// Add a property of this type to a struct whose data a newer build of your app may have written:
///
///     @Archivable struct Contact {
///       var name = ""
///       var unknown = UnknownFields()
///     }
///
/// Classes do not need it, and neither does a struct that is edited with `update`: both keep unknown fields anyway.
///
/// The fields are held in memory as plain data, and no object is created from them. Two `UnknownFields` values are
/// equal if they have the same keys.
public struct UnknownFields: Sendable, Hashable {
  private(set) var fields: [(key: String, value: PlistValue)] = []
  private(set) var source: RetainedObjects?
  /// The keys such as `$0` that a coder's unkeyed calls wrote. They must be written back without escaping.
  var unkeyed: Set<String> = []
  private var keeper: RetainedObjects.Keeper?

  /// Creates a value with no fields, for use as the property's default.
  public init() {}

  init(_ slots: [String: Slot], in session: DecodingSession) throws {
    for (key, slot) in slots.sorted(by: { $0.key < $1.key }) {
      // A value that a migration set under a key with no property is the migration's temporary, and is not kept.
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

  /// Returns whether two values have the same keys. The fields' values are not compared.
  public static func == (left: UnknownFields, right: UnknownFields) -> Bool { left.keys == right.keys }

  /// Hashes the keys of the fields, and not their values.
  public func hash(into hasher: inout Hasher) { hasher.combine(keys) }
}

extension EncodingSession {
  /// Adds unknown fields to the object being written, except those whose keys `layout` uses itself. It does nothing in
  /// a temporary archive.
  func put(_ unknown: UnknownFields, besides layout: RecordLayout) throws {
    guard let source = unknown.source, case .archive = purpose else { return }
    for (key, value) in unknown.fields where !layout.keys.contains(where: { $0.name == key }) {
      put(StoredNames.escaped(key), try copy(value, from: source))
    }
  }
}
