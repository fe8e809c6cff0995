/// The macro's description of a stored property, or of one value of an enum case. Only the macro's code should use it.
public struct _ArchiveField {
  /// The way in which a property refers to its object.
  public enum Hold {
    /// The object is archived along with the property's owner.
    case strong
    /// The reference is `weak` or `@ArchiveConditional`: it is stored as nil unless something else holds the object.
    case conditional
    /// The reference is `unowned`: something else in the archive must hold the object.
    case unowned
  }

  typealias Assignment = (_ owner: AnyObject, _ value: Any) -> Bool

  let names: [String]
  let type: Any.Type
  var hasDefault = false
  /// Whether the property has no wrapper, and its declaration has either no initial value or `nil`.
  var startsEmpty = false
  var hold = Hold.strong
  var caseIndex: Int?
  /// Additional keys that are accepted when reading. Unlike former names, they are never written.
  var readOnlyNames: [String] = []
  /// Sets the property on an existing object, and returns false if a type does not match. It is nil unless the property
  /// is a `var` of a class.
  var assign: Assignment?
  /// The property's name in the source, and whether it has observers there.
  var declaration = (name: "", isObserved: false)

  /// Describes a stored property. `names` is its key followed by its former names.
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

  /// Describes one value of an enum case. `names` is its key followed by its former names.
  public init(_ names: [String], payload: Any.Type, ofCase caseIndex: Int) {
    self.caseIndex = caseIndex
    self.names = names
    self.type = payload
  }

  /// A copy of this field that is also read under the property's name in the source.
  public var readingDeclaredName: _ArchiveField {
    var field = self
    if !names.contains(declaration.name) { field.readOnlyNames = [declaration.name] }
    return field
  }

  /// Returns a copy of this field that is set directly inside its property wrapper, which runs no observers. If `path`
  /// is nil, the field is returned unchanged.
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

  /// Returns `path`, the key path from a property wrapper to its value. The other arguments only guide type inference.
  public static func path<Owner, Wrapper, Value>(
    _ path: WritableKeyPath<Wrapper, Value>, in wrapper: KeyPath<Owner, Wrapper>, of property: KeyPath<Owner, Value>
  ) -> WritableKeyPath<Wrapper, Value>? { path }

  /// Returns nil. The compiler picks this overload for a wrapper such as `@Published`, whose `wrappedValue` is
  /// unavailable.
  @_disfavoredOverload
  public static func path<Owner, Wrapper, Value>(
    _ path: KeyPath<ClosedWrapper, ClosedWrapper>, in wrapper: KeyPath<Owner, Wrapper>,
    of property: KeyPath<Owner, Value>
  ) -> WritableKeyPath<Wrapper, Value>? { nil }

  /// A dummy wrapper that lets the macro's `\.wrappedValue` compile when the real wrapper has no such property.
  public struct ClosedWrapper {
    /// The dummy target of that key path.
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
