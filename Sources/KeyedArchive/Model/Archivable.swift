/// A type with the `@Archivable` macro. Only the macro can write a conformance.
public protocol Archivable {
  // The macro cannot see isolation that a type inherits. Requirements of the main actor can be met by members that have
  // that isolation and by those that have none, so one conformance fits both. The schema tells which it is.

  /// For the macro.
  @MainActor static var _archiveSchema: _ArchiveSchema { get }
  /// For the macro.
  @MainActor init(_archive reader: _FieldReader) throws
  /// For the macro.
  @MainActor func _archiveFields(to writer: _FieldWriter) throws
}

extension Archivable {
  /// For the macro's `init(coder:)`, which has checked that it runs where the model may.
  public init(_forwarding reader: _FieldReader) throws { self = try ModelMembers<Self>().create(reader) }
}

/// A model's generated members without their isolation. ``PlanCache`` keeps a main-actor model from other threads.
struct ModelMembers<Value> {
  /// The same in memory. Casting the closures one by one would wrap each in two more.
  private struct Isolated {
    let create: @MainActor (_FieldReader) throws -> Value
    let write: @MainActor (Value, _FieldWriter) throws -> Void
  }

  let create: (_FieldReader) throws -> Value
  let write: (Value, _FieldWriter) throws -> Void
}

extension ModelMembers where Value: Archivable {
  init() {
    let members = Isolated(create: { try Value(_archive: $0) }, write: { try $0._archiveFields(to: $1) })
    self = unsafeBitCast(members, to: Self.self)
  }

  /// It only describes the type, so it can be asked for anywhere.
  static var schema: _ArchiveSchema {
    let schema: @MainActor () -> _ArchiveSchema = { Value._archiveSchema }
    return unsafeBitCast(schema, to: (() -> _ArchiveSchema).self)()
  }
}

extension ModelMembers where Value: AnyObject {
  /// `Model` must be `Value`. The compiler cannot be told that one type is both a class and archivable.
  init<Model: Archivable>(ofClass _: Model.Type) {
    precondition(Model.self == Value.self)
    self = unsafeBitCast(ModelMembers<Model>(), to: Self.self)
  }
}

/// For the macro: what it found in a type, and in the `@Archivable` classes above it.
public struct _ArchiveSchema {
  /// For the macro: a migration, and the version that it starts from.
  public typealias Step = (version: Int, migrate: (inout ArchiveRecord) throws -> Void)

  struct Level {
    let type: Any.Type
    let names: TypeNames
    let version: Int
    let allowedTypes: [Any.Type]
    /// In the order of their versions.
    let migrations: [Step]
    let fields: [_ArchiveField]
    let cases: [[String]]
    /// The case that stands for those that the enum does not have.
    let fallbackCase: Int?
    /// The keys that properties with `@ArchiveIgnored` would have.
    let ignoredKeys: [String]
    let isAssignedAfterInit: Bool
    let hasOwnCoder: Bool
    let observesInherited: Bool
    let isIsolated: Bool
  }

  /// The base class first.
  let levels: [Level]

  /// For the macro. Each case is its name followed by its former names. Nil stands for what an `#if` leaves out.
  ///
  /// The macro cannot see a module's default isolation, so it has the compiler fill in `isolation`.
  public init(
    _ type: Any.Type, above: _ArchiveSchema? = nil, name: String? = nil, formerNames: [String] = [], version: Int = 1,
    allowing: [[Any.Type]] = [], migrations: [Step?] = [],
    isAssignedAfterInit: Bool = false, hasOwnCoder: Bool = false, observesInherited: Bool = false,
    isolation: (any Actor)? = nil, cases: [[String]] = [], fallbacks: [Int?] = [], ignoring: [String] = [],
    fields: [_ArchiveField]
  ) {
    let level = Level(
      type: type, names: TypeNames(of: type, name: name, formerNames: formerNames), version: version,
      allowedTypes: allowing.flatMap(\.self),
      migrations: migrations.compactMap(\.self).sorted { $0.version < $1.version },
      fields: fields, cases: cases, fallbackCase: fallbacks.compactMap(\.self).first, ignoredKeys: ignoring,
      isAssignedAfterInit: isAssignedAfterInit, hasOwnCoder: hasOwnCoder, observesInherited: observesInherited,
      isIsolated: isolation != nil)
    levels = (above?.levels ?? []) + [level]
  }
}
