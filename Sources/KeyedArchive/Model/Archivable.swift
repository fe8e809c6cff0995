/// A type that has the `@Archivable` macro. Do not write a conformance by hand: attach the macro.
public protocol Archivable {
  // The requirements are `@MainActor` because the macro cannot see isolation that a type inherits. Both main-actor and
  // nonisolated members can satisfy such requirements, so one conformance fits both. The schema records which it is.

  /// A description of the type's names, version and stored properties. Only the macro's code should use it.
  @MainActor static var _archiveSchema: _ArchiveSchema { get }
  /// Creates a value from its stored fields. Only the macro's code should use it.
  @MainActor init(_archive reader: _FieldReader) throws
  /// Writes the value's stored properties. Only the macro's code should use it.
  @MainActor func _archiveFields(to writer: _FieldWriter) throws
}

extension Archivable {
  /// Calls `init(_archive:)` without static isolation, and throws what that throws. It is for the macro's
  /// `init(coder:)`, which has already checked that a main-actor model is on the main actor.
  public init(_forwarding reader: _FieldReader) throws { self = try ModelMembers<Self>().create(reader) }
}

/// A model's generated initialiser and write method, as closures without `@MainActor`.
///
/// Dropping the isolation is safe because `PlanCache` refuses to code a main-actor model off the main actor.
struct ModelMembers<Value> {
  /// The isolated closures, in the same memory layout as `ModelMembers`, so that one bit cast converts both. Casting
  /// each closure separately would wrap it in two thunks.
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

  /// The model's schema. It only describes the type, so it is safe to read on any thread.
  static var schema: _ArchiveSchema {
    let schema: @MainActor () -> _ArchiveSchema = { Value._archiveSchema }
    return unsafeBitCast(schema, to: (() -> _ArchiveSchema).self)()
  }
}

extension ModelMembers where Value: AnyObject {
  /// Creates the members of a class model. `Model` must be the same type as `Value`: two generic parameters are needed
  /// because the compiler cannot be told here that one type is both a class and `Archivable`.
  init<Model: Archivable>(ofClass _: Model.Type) {
    precondition(Model.self == Value.self)
    self = unsafeBitCast(ModelMembers<Model>(), to: Self.self)
  }
}

/// The macro's description of a type and of its `@Archivable` superclasses. Only the macro's code should use it.
public struct _ArchiveSchema {
  /// A migration function, and the version that it migrates from.
  public typealias Step = (version: Int, migrate: (inout ArchiveRecord) throws -> Void)

  /// The description of one struct or enum, or of one class in a hierarchy without what it inherits.
  struct Level {
    let type: Any.Type
    let names: TypeNames
    let version: Int
    let allowedTypes: [Any.Type]
    /// The migrations, sorted by version.
    let migrations: [Step]
    let fields: [_ArchiveField]
    let cases: [[String]]
    /// The index of the `@ArchiveFallback` case, which holds any stored case that the enum does not have.
    let fallbackCase: Int?
    /// The keys that properties with `@ArchiveIgnored` would have.
    let ignoredKeys: [String]
    /// Whether the class inherits its initialisers, so that its own properties are set after the object is created.
    let isAssignedAfterInit: Bool
    /// Whether the class declares its own `init(coder:)`.
    let hasOwnCoder: Bool
    /// Whether the class overrides an inherited property to add observers.
    let observesInherited: Bool
    let isIsolated: Bool
  }

  /// One level for each `@Archivable` class in the hierarchy, the base class first. A struct or enum has one level.
  let levels: [Level]

  /// Creates the schema of a type, on top of its superclass's schema `above`. Only the macro's code should call it.
  ///
  /// Each element of `cases` is a case's name followed by its former names. In `migrations` and `fallbacks`, nil stands
  /// for a member that an `#if` leaves out. The macro cannot see a module's default isolation, so it has the compiler
  /// fill in `isolation`.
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
