// The generated code for the properties of a class or struct. It needs the type under the name `_Model`.
extension Model {
  var propertyFields: [Field] {
    properties.map { property in
      var field =
        "_ArchiveField(\(property.names), \\_Model.\(property.name), hasDefault: \(property.hasDefault), "
        + "startsEmpty: \(property.startsEmpty), hold: .\(property.hold), "
        + "declaredAs: \(property.name.withoutBackticks.quoted), isObserved: \(property.isObserved))"
      if property.isWrappedAndObserved {
        field += ".assigning(\(property.pathInWrapper), in: \\_Model.\(property.backing))"
      }
      return (field, "", property.condition)
    }
  }

  var propertyWrites: String {
    code(for: { _ in true }) { "try _writer.write(self.\($1.name), \($0))" }
  }

  /// A wrapper's setter needs all properties initialised, so those without a default come first.
  ///
  /// Setting a wrapped property runs its observers, so it is set in its wrapper where that can be done. It cannot in a
  /// wrapper that may not exist yet, or that hides its value. What those observers change is set again afterwards.
  func propertyReads(from reader: String) -> String {
    let mayRunObservers = properties.contains(where: \.isWrappedAndObserved)
    func isSetTwice(_ property: Property) -> Bool { mayRunObservers && !property.hasDefault && !property.isConstant }
    func requiredRead(_ index: Int, _ property: Property) -> String {
      guard isSetTwice(property) else { return "self.\(property.name) = try \(reader).required(\(index))" }
      return """
        let _value\(index) = try \(reader).required(\(index), for: \\_Model.\(property.name))
        self.\(property.name) = _value\(index)
        """
    }
    func storedRead(_ index: Int, _ property: Property) -> String {
      "if try \(reader).has(\(index)) {\n\(property.assignment(of: "try \(reader).stored(\(index))"))\n}"
    }
    return [
      code(for: { !$0.hasDefault && !$0.isWrapped }, requiredRead),
      code(for: { !$0.hasDefault && $0.isWrapped }, requiredRead),
      code(for: { $0.hasDefault && $0.isWrappedAndObserved }, storedRead),
      code(for: isSetTwice) { $1.assignment(of: "_value\($0)", isRepeated: true) },
      code(for: { $0.hasDefault && !$0.isWrappedAndObserved }, storedRead),
    ].filter { !$0.isEmpty }.joined(separator: "\n")
  }

  private func code(for isIncluded: (Property) -> Bool, _ statement: (Int, Property) -> String) -> String {
    properties.enumerated().filter { isIncluded($1) }.map { $1.condition.guarding(statement($0, $1)) }
      .joined(separator: "\n")
  }
}

extension Model.Property {
  /// An expression for the key path to the value inside the wrapper. It is nil if the wrapper has none.
  fileprivate var pathInWrapper: String {
    let path = String(repeating: ".wrappedValue", count: wrapperCount)
    return "_ArchiveField.path(\\\(path), in: \\_Model.\(backing), of: \\_Model.\(name))"
  }

  /// A repeated assignment is left out if it would run the observers again.
  fileprivate func assignment(of value: String, isRepeated: Bool = false) -> String {
    let plain = "self.\(isTracked ? backing : name) = \(value)"
    guard isWrappedAndObserved else { return plain }
    return "if let _path = \(pathInWrapper) { self.\(backing)[keyPath: _path] = \(value) }"
      + (isRepeated ? "" : " else { \(plain) }")
  }
}
