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
  /// Whether the declaration gives it no value but nil.
  var startsEmpty = false
  var hold = Hold.strong
  var caseIndex: Int?
  /// Keys that are read as former names are, and never written.
  var readOnlyNames: [String] = []
  /// Nil unless this is a `var` of a class.
  var assign: Assignment?
  /// The property's name in the source, and whether it has observers there.
  var declaration = (name: "", isObserved: false)

  /// For the macro. The names are the key followed by its former names.
  public init<Owner, Value>(
    _ names: [String], _ property: KeyPath<Owner, Value>, hasDefault: Bool, startsEmpty: Bool, hold: Hold,
    declaredAs name: String,
    isObserved: Bool
  ) {
    self.names = names
    self.type = Value.self
    self.hasDefault = hasDefault
    self.startsEmpty = startsEmpty
    self.hold = hold
    declaration = (name, isObserved)
    assign = Self.assignment(to: property)
  }

  /// For the macro.
  public init(_ names: [String], payload: Any.Type, ofCase caseIndex: Int) {
    self.caseIndex = caseIndex
    self.names = names
    self.type = payload
  }

  /// For the macro: the same field, also read under the name that it has in the source.
  public var readingDeclaredName: _ArchiveField {
    var field = self
    if !names.contains(declaration.name) { field.readOnlyNames = [declaration.name] }
    return field
  }

  /// For the macro: the same field, set inside its wrapper if there is a `path` to it. That runs no observers.
  public func assigning<Owner, Wrapper, Value>(
    _ path: WritableKeyPath<Wrapper, Value>?, in wrapper: KeyPath<Owner, Wrapper>
  )
    -> _ArchiveField
  {
    guard let path, let assignment = Self.assignment(to: wrapper.appending(path: path)) else { return self }
    var field = self
    field.assign = assignment
    field.declaration.isObserved = false
    return field
  }

  /// For the macro: the way to a property's value inside its wrapper.
  public static func path<Owner, Wrapper, Value>(
    _ path: WritableKeyPath<Wrapper, Value>, in wrapper: KeyPath<Owner, Wrapper>, of property: KeyPath<Owner, Value>
  ) -> WritableKeyPath<Wrapper, Value>? { path }

  /// For the macro: the compiler picks this for a wrapper such as `@Published`, whose `wrappedValue` is unavailable.
  @_disfavoredOverload
  public static func path<Owner, Wrapper, Value>(
    _ path: KeyPath<ClosedWrapper, ClosedWrapper>, in wrapper: KeyPath<Owner, Wrapper>,
    of property: KeyPath<Owner, Value>
  ) -> WritableKeyPath<Wrapper, Value>? { nil }

  /// For the macro: gives a meaning to a key path that the real wrapper does not have.
  public struct ClosedWrapper {
    /// For the macro.
    public var wrappedValue: ClosedWrapper { self }
  }

  private static func assignment<Owner, Value>(to property: KeyPath<Owner, Value>) -> Assignment? {
    guard Owner.self is AnyClass, let writable = property as? ReferenceWritableKeyPath<Owner, Value> else { return nil }
    return { owner, value in
      guard let owner = owner as? Owner, let value = value as? Value else { return false }
      owner[keyPath: writable] = value
      return true
    }
  }
}
