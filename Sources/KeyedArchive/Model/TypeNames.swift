/// A type's current and former names in archives, and the rules for matching a stored class name against them.
struct TypeNames {
  /// How closely a stored name matches, from worst to best. Among several allowed types the best match wins.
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

  /// Creates the name that `NSKeyedArchiver` writes for a class.
  init(asFoundationWrites type: AnyClass) {
    #if canImport(ObjectiveC)
      current = String(cString: class_getName(type))
    #else
      let qualified = String(reflecting: type)
      // Drop the "(unknown context at …)" part of a private or local class's name, which changes from run to run.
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

  /// Splits a name into the innermost type name, without module or outer types, and the generic arguments.
  private static func split(_ name: String) -> (base: Substring, arguments: Substring) {
    if name.hasPrefix("_TtC"), let last = lastIdentifier(inMangled: name) { return (last, "") }
    let plain = name.prefix { $0 != "<" }
    return (plain.split(separator: ".").last ?? plain, name[plain.endIndex...])
  }

  /// The innermost type name in a mangled class name. Apple's platforms write nested and private classes that way, as
  /// in `_TtCC5MyApp5Outer5Inner`.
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

/// Whether a class belongs to Foundation, and not to the app or another library.
func isFoundations(_ type: AnyClass) -> Bool {
  #if canImport(ObjectiveC)
    // On Apple's platforms neither Foundation's classes nor an app's Objective-C classes have a module name, so check
    // the class's library.
    guard let image = class_getImageName(type).map({ String(cString: $0) }) else { return false }
    return ["/Foundation", "/CoreFoundation", "/libobjc.A.dylib", "/libswiftCore.dylib"].contains(
      where: image.hasSuffix)
  #else
    String(reflecting: type).hasPrefix("Foundation.")
  #endif
}
