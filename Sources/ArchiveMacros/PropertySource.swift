// The generated code for the properties of a class or struct. That code expects a type alias `_Model` for the type.
extension Model {
  var propertyFields: [Field] {
    properties.map { property in
      var field =
        "_ArchiveField(\(property.names), \\_Model.\(property.name), hasDefault: \(property.hasDefault), "
        + "startsEmpty: \(property.startsEmpty), hold: .\(property.hold), "
        + "declaredAs: \(property.name.withoutBackticks.quoted), isObserved: \(property.isObserved))"
      if property.hasConditionalKey { field += ".readingDeclaredName" }
      if property.isWrappedAndObserved {
        field += ".assigning(\(property.pathInWrapper), in: \\_Model.\(property.backing))"
      }
      return (field, "", property.condition)
    }
  }

  var propertyWrites: String {
    code(for: { _ in true }) { "try _writer.write(self.\($1.name), \($0))" }
  }

  /// The statements of a decoding initialiser, which set each property from `reader`, in this order:
  ///
  /// - Properties without a default, unwrapped ones first, since a wrapper's setter needs all properties initialised.
  /// - Wrapped properties that have observers and a default. Their setter would run the observers, so the value is put
  ///   directly into the wrapper, unless the wrapper hides its value.
  /// - If any observers may have run, the variables without a default again, to undo what the observers changed.
  /// - All other properties with a default.
  ///
  /// A wrapped property without a default always goes through its setter first, since its wrapper may not exist yet.
  func propertyReads(from reader: String) -> String {
    let mayRunObservers = properties.contains(where: \.isWrappedAndObserved)
    func isSetTwice(_ property: Property) -> Bool { mayRunObservers && !property.hasDefault && !property.isConstant }
    func isSetInWrapper(_ property: Property) -> Bool { property.hasDefault && property.isWrappedAndObserved }
    func requiredRead(_ index: Int, _ property: Property) -> String {
      guard isSetTwice(property) else { return "self.\(property.name) = try \(reader).required(\(index))" }
      return """
        let _value\(index) = try \(reader).required(\(index), for: \\_Model.\(property.name))
        self.\(property.name) = _value\(index)
        """
    }
    func readThroughObservers(_ index: Int, _ property: Property) -> String {
      """
      let _path\(index) = \(property.pathInWrapper)
      if _path\(index) == nil, try \(reader).has(\(index)) { self.\(property.name) = try \(reader).stored(\(index)) }
      let _wrapper\(index) = self.\(property.backing)
      """
    }
    func readIntoWrapper(_ index: Int, _ property: Property) -> String {
      """
      self.\(property.backing) = _wrapper\(index)
      if let _path = _path\(index), try \(reader).has(\(index)) {
      self.\(property.backing)[keyPath: _path] = try \(reader).stored(\(index))
      }
      """
    }
    func repeatedRead(_ index: Int, _ property: Property) -> String {
      guard property.isWrappedAndObserved else { return "self.\(property.storage) = _value\(index)" }
      return "if let _path = \(property.pathInWrapper) { self.\(property.backing)[keyPath: _path] = _value\(index) }"
    }
    func plainRead(_ index: Int, _ property: Property) -> String {
      "if try \(reader).has(\(index)) { self.\(property.storage) = try \(reader).stored(\(index)) }"
    }
    return [
      code(for: { !$0.hasDefault && !$0.isWrapped }, requiredRead),
      code(for: { !$0.hasDefault && $0.isWrapped }, requiredRead),
      code(for: isSetInWrapper, readThroughObservers),
      code(for: isSetInWrapper, readIntoWrapper),
      code(for: isSetTwice, repeatedRead),
      code(for: { $0.hasDefault && !$0.isWrappedAndObserved }, plainRead),
    ].filter { !$0.isEmpty }.joined(separator: "\n")
  }

  private func code(for isIncluded: (Property) -> Bool, _ statement: (Int, Property) -> String) -> String {
    properties.enumerated().filter { isIncluded($1) }.map { $1.condition.guarding(statement($0, $1)) }
      .joined(separator: "\n")
  }
}

extension Model.Property {
  /// The source of the key path to the value inside the property's wrapper. It gives nil if the wrapper hides its
  /// value.
  fileprivate var pathInWrapper: String {
    let path = String(repeating: ".wrappedValue", count: wrapperCount)
    return "_ArchiveField.path(\\\(path), in: \\_Model.\(backing), of: \\_Model.\(name))"
  }

  /// The name to assign to without running observers: the backing property if `@Observable` tracks this one.
  fileprivate var storage: String { isTracked ? backing : name }
}
