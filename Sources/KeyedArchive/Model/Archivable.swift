/// A type with the `@Archivable` macro. Only the macro can write a conformance.
public protocol Archivable {
  /// For the macro.
  static var _archiveSchema: _ArchiveSchema { get }
  /// For the macro.
  init(_archive reader: _FieldReader) throws
  /// For the macro.
  func _archiveFields(to writer: _FieldWriter) throws
}

extension Archivable {
  /// For the macro, whose own initialiser is marked as deprecated if it has to set a property that is.
  public init(_forwarding reader: _FieldReader) throws { try self.init(_archive: reader) }
}

/// For the macro: what it found in a type, and in the `@Archivable` classes above it.
public struct _ArchiveSchema {
  typealias Migration = (inout ArchiveRecord) throws -> Void

  struct Level {
    let type: Any.Type
    let names: TypeNames
    let version: Int
    let allowedTypes: [Any.Type]
    let migrations: [Int: Migration]
    let fields: [_ArchiveField]
    let cases: [[String]]
    let isAssignedAfterInit: Bool
    let hasOwnCoder: Bool
    let observesInherited: Bool
    let isIsolated: Bool
  }

  /// The base class first.
  let levels: [Level]

  /// For the macro. Each case is its name followed by its former names.
  ///
  /// The macro cannot see a module's default isolation, so it has the compiler fill in `isolation`.
  public init(
    _ type: Any.Type, above: _ArchiveSchema? = nil, name: String? = nil, formerNames: [String] = [], version: Int = 1,
    allowing: [Any.Type] = [], migrations: [Int: (inout ArchiveRecord) throws -> Void] = [:],
    isAssignedAfterInit: Bool = false, hasOwnCoder: Bool = false, observesInherited: Bool = false,
    isolation: (any Actor)? = nil, cases: [[String]] = [], fields: [_ArchiveField]
  ) {
    let level = Level(
      type: type, names: TypeNames(of: type, name: name, formerNames: formerNames), version: version,
      allowedTypes: allowing, migrations: migrations, fields: fields, cases: cases,
      isAssignedAfterInit: isAssignedAfterInit, hasOwnCoder: hasOwnCoder, observesInherited: observesInherited,
      isIsolated: isolation != nil)
    levels = (above?.levels ?? []) + [level]
  }
}

/// For the macro: a stored property, or one value of an enum case.
public struct _ArchiveField {
  /// For the macro: how a property holds its object.
  public enum Hold {
    /// The object is archived with its holder.
    case strong
    /// Nil unless something else holds the object.
    case conditional
    /// Something else must hold the object.
    case unowned
  }

  typealias Assignment = (_ owner: AnyObject, _ value: Any) -> Bool

  let names: [String]
  let type: Any.Type
  var hasDefault = false
  var hold = Hold.strong
  var caseIndex: Int?
  /// Nil unless this is a `var` of a class.
  var assign: Assignment?
  /// The property's name in the source, and whether it has observers there.
  var declaration = (name: "", isObserved: false)

  /// For the macro. The names are the key followed by its former names.
  public init<Owner, Value>(
    _ names: [String], _ property: KeyPath<Owner, Value>, hasDefault: Bool, hold: Hold, declaredAs name: String,
    isObserved: Bool
  ) {
    self.names = names
    self.type = Value.self
    self.hasDefault = hasDefault
    self.hold = hold
    declaration = (name, isObserved)
    guard Owner.self is AnyClass, let writable = property as? ReferenceWritableKeyPath<Owner, Value> else { return }
    assign = { owner, value in
      guard let owner = owner as? Owner, let value = value as? Value else { return false }
      owner[keyPath: writable] = value
      return true
    }
  }

  /// For the macro.
  public init(_ names: [String], payload: Any.Type, ofCase caseIndex: Int) {
    self.caseIndex = caseIndex
    self.names = names
    self.type = payload
  }
}
