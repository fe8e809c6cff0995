import ArchiveKit

/// Prints an `Outline` as JSON. Classes, references and values that JSON has no type for use keys that start with `$`.
final class JSONPrinter {
  private let console: Console
  /// The last line is held back, since only the next one shows whether it needs a comma.
  private var lastLine: String?
  private var indent = ""
  private var isContainerEmpty = true

  init(console: Console) { self.console = console }

  func print(_ document: Outline.Document) throws {
    try print(document, key: nil)
    try begin(line: nil)
  }

  static func quoted(_ text: String) -> String {
    var result = "\""
    for scalar in text.unicodeScalars {
      switch scalar {
      case "\"", "\\": result += "\\" + String(scalar)
      case "\n": result += "\\n"
      case "\t": result += "\\t"
      case _ where scalar.steersTerminal: result += String(format: "\\u%04x", scalar.value)
      default: result.unicodeScalars.append(scalar)
      }
    }
    return result + "\""
  }

  private func print(_ document: Outline.Document, key: String?) throws {
    try print(document.root, key: key) { [self] in
      guard let first = try document.nextDeferred() else { return }
      try container("[", "]", key: "$deferred") {
        try print(first, key: nil)
        while let next = try document.nextDeferred() { try print(next, key: nil) }
      }
    }
  }

  /// Prints one value. If it becomes a JSON object, `moreFields` is called to add fields at the end.
  private func print(_ outline: Outline, key: String?, moreFields: () throws -> Void = {}) throws {
    // Foundation's strings, arrays and dictionaries map directly to JSON's, so omit their class unless they have a
    // label.
    let isNative = outline.className.map(Self.nativeClasses.contains) ?? false
    let className = isNative && outline.id == nil ? nil : outline.className
    let fields = fields(of: outline.content)
    guard fields != nil || className != nil || outline.id != nil else {
      return try printValue(outline.content, key: key)
    }
    try container("{", "}", key: key) {
      if let className { try literal(Self.quoted(className), key: "$class") }
      if let id = outline.id { try literal("\(id)", key: "$id") }
      if let fields { try fields() } else { try printValue(outline.content, key: "$value") }
      try moreFields()
    }
  }

  /// Returns a closure that prints the fields of `content`, or nil if the content does not become a JSON object.
  private func fields(of content: Outline.Content) -> (() throws -> Void)? {
    func one(_ key: String, _ text: String) -> () throws -> Void { { try self.literal(text, key: key) } }
    switch content {
    case .fields(let fields): return { try fields.visit { try self.print($1.value, key: Self.escaped($1.key)) } }
    case .pairs(let pairs): return { try self.print(pairs) }
    case .nested(let document): return { try self.print(document, key: "$nested") }
    case .reference(let id, let note):
      return {
        try self.literal("\(id)", key: "$ref")
        if note == .cycle { try self.literal("true", key: "$cycle") }
      }
    case .leaf(.real(let value)) where !value.isFinite: return one("$real", Self.quoted("\(value)"))
    case .leaf(.date(let date)): return one("$date", Self.quoted(PlistValue.displayText(of: date)))
    case .leaf(.data(let data)): return one("$data", Self.quoted(data.base64EncodedString()))
    case .leaf(.uid(let id)): return one("$uid", "\(id)")
    case .leaf, .plain, .list: return nil
    }
  }

  private func print(_ pairs: Outline.Parts<(key: Outline, value: Outline)>) throws {
    try container("[", "]", key: "$entries") {
      try pairs.visit { _, pair in
        try container("[", "]", key: nil) {
          try print(pair.key, key: nil)
          try print(pair.value, key: nil)
        }
      }
    }
  }

  private func printValue(_ content: Outline.Content, key: String?) throws {
    switch content {
    case .list(let members): try container("[", "]", key: key) { try members.visit { try print($1, key: nil) } }
    case .plain(let text), .leaf(.string(let text)): try literal(Self.quoted(text), key: key)
    case .leaf(.bool(let value)): try literal("\(value)", key: key)
    case .leaf(.integer(let value)): try literal("\(value)", key: key)
    case .leaf(.unsignedInteger(let value)): try literal("\(value)", key: key)
    case .leaf(.real(let value)): try literal("\(value)", key: key)
    default: try literal("null", key: key)
    }
  }

  private func container(_ opening: String, _ closing: String, key: String?, members: () throws -> Void) throws {
    try literal(opening, key: key)
    isContainerEmpty = true
    indent += "  "
    try members()
    indent.removeLast(2)
    if isContainerEmpty { lastLine? += closing } else { try begin(line: indent + closing) }
    isContainerEmpty = false
  }

  private func literal(_ text: String, key: String?) throws {
    if !isContainerEmpty { lastLine? += "," }
    isContainerEmpty = false
    try begin(line: indent + (key.map { Self.quoted($0) + ": " } ?? "") + text)
  }

  private func begin(line: String?) throws {
    if let lastLine { try console.line(lastLine) }
    lastLine = line
  }

  private static let nativeClasses: Set = [
    "NSString", "NSMutableString", "NSArray", "NSMutableArray", "NSDictionary", "NSMutableDictionary",
  ]

  private static let reserved: Set = [
    "$class", "$id", "$ref", "$cycle", "$value", "$entries", "$nested", "$deferred", "$data", "$date", "$real", "$uid",
  ]

  /// Adds a `$` to a stored key that could be mistaken for a reserved key, or for an escaped one.
  private static func escaped(_ key: String) -> String {
    key.hasPrefix("$") && reserved.contains("$" + key.drop { $0 == "$" }) ? "$" + key : key
  }
}
