/// What a type is called in archives, and which stored names stand for it.
struct TypeNames {
  /// How well a stored name fits. Among several allowed types the best fit wins.
  enum Fit: Comparable {
    case withoutGenericArguments, withoutModule, exact
  }

  let current: String
  let former: [String]

  init(of type: Any.Type, name: String? = nil, formerNames: [String] = []) {
    let own = String(describing: type)
    current = name.map { $0 + own.drop { $0 != "<" } } ?? own
    former = formerNames
  }

  init(current: String, former: [String]) {
    self.current = current
    self.former = former
  }

  /// The name that Foundation's archiver writes.
  init(asFoundationWrites type: AnyClass) {
    #if canImport(ObjectiveC)
      current = String(cString: class_getName(type))
    #else
      let qualified = String(reflecting: type)
      // Private and local classes have a context whose name changes from run to run.
      let parts = qualified.prefix { $0 != "<" }.split(separator: ".").filter { !$0.hasPrefix("(unknown context") }
      current =
        (parts.first == "Foundation" ? parts.dropFirst() : parts[...]).joined(separator: ".")
        + String(describing: type).drop { $0 != "<" }
    #endif
    former = []
  }

  func fit(of stored: String) -> Fit? {
    if stored == current || former.contains(stored) { return .exact }
    let (base, arguments) = Self.split(stored)
    return ([current] + former).compactMap { name -> Fit? in
      let own = Self.split(name)
      guard own.base == base else { return nil }
      return own.arguments == arguments ? .withoutModule : .withoutGenericArguments
    }.max()
  }

  /// The innermost name, without module and outer types, and the generic arguments.
  private static func split(_ name: String) -> (base: Substring, arguments: Substring) {
    if name.hasPrefix("_TtC"), let last = lastIdentifier(inMangled: name) { return (last, "") }
    let plain = name.prefix { $0 != "<" }
    return (plain.split(separator: ".").last ?? plain, name[plain.endIndex...])
  }

  /// Apple platforms write nested and private classes mangled, as in `_TtCC5MyApp5Outer5Inner`.
  private static func lastIdentifier(inMangled name: String) -> Substring? {
    var rest = name[...]
    var last: Substring?
    while !rest.isEmpty {
      rest = rest.drop { !$0.isNumber }
      let digits = rest.prefix(while: \.isNumber)
      guard let length = Int(digits), length <= rest.count - digits.count else { return nil }
      last = rest.dropFirst(digits.count).prefix(length)
      rest = rest.dropFirst(digits.count + length)
    }
    return last
  }
}

/// A class and its superclasses, the class itself first.
func ancestry(of type: AnyClass) -> [AnyClass] {
  Array(sequence(first: type, next: _getSuperclass))
}

func isFoundations(_ type: AnyClass) -> Bool {
  #if canImport(ObjectiveC)
    // There, Foundation's classes have no module, and neither have those that an app writes in Objective-C.
    guard let image = class_getImageName(type).map({ String(cString: $0) }) else { return false }
    return ["/Foundation", "/CoreFoundation", "/libobjc.A.dylib", "/libswiftCore.dylib"].contains(
      where: image.hasSuffix)
  #else
    String(reflecting: type).hasPrefix("Foundation.")
  #endif
}
