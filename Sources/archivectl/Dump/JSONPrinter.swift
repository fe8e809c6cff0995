import ArchiveKit

/// Prints an outline as JSON. What JSON lacks stands under keys that start with `$`.
struct JSONPrinter {
  private indirect enum JSON {
    case literal(String)
    case array([JSON])
    case object([(String, JSON)])

    static func text(_ text: String) -> JSON { .literal(JSONPrinter.quoted(text)) }
  }

  let console: Console

  func print(_ document: Outline.Document) throws { try print(Self.json(document), prefix: "", suffix: "", indent: "") }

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

  private func print(_ json: JSON, prefix: String, suffix: String, indent: String) throws {
    let (brackets, members): ((String, String), [(String, JSON)]) =
      switch json {
      case .literal(let text): ((text, ""), [])
      case .array(let elements): (("[", "]"), elements.map { ("", $0) })
      case .object(let fields): (("{", "}"), fields.map { (Self.quoted($0) + ": ", $1) })
      }
    guard !members.isEmpty else { return try console.line(indent + prefix + brackets.0 + brackets.1 + suffix) }
    try console.line(indent + prefix + brackets.0)
    for (index, member) in members.enumerated() {
      try print(member.1, prefix: member.0, suffix: index + 1 < members.count ? "," : "", indent: indent + "  ")
    }
    try console.line(indent + brackets.1 + suffix)
  }

  private static func json(_ document: Outline.Document) -> JSON {
    let root = json(document.root)
    guard !document.deferred.isEmpty, case .object(let fields) = root else { return root }
    return .object(fields + [("$deferred", .array(document.deferred.map(json)))])
  }

  private static func json(_ outline: Outline) -> JSON {
    let body = json(outline.content)
    // Foundation's strings and collections are JSON's own.
    let isNative = outline.className.map(nativeClasses.contains) ?? false
    let className = isNative && outline.id == nil ? nil : outline.className
    let marks =
      (className.map { [("$class", JSON.text($0))] } ?? [])
      + (outline.id.map { [("$id", JSON.literal("\($0)"))] } ?? [])
    if case .object(let fields) = body { return .object(marks + fields) }
    return marks.isEmpty ? body : .object(marks + [("$value", body)])
  }

  private static func json(_ content: Outline.Content) -> JSON {
    switch content {
    case .leaf(let value): json(value)
    case .plain(let text): .text(text)
    case .list(let members): .array(members.map(json))
    case .fields(let fields):
      .object(fields.map { (escaped($0.key), json($0.value)) })
    case .pairs(let pairs): .object([("$entries", .array(pairs.map { .array([json($0.key), json($0.value)]) }))])
    case .reference(let id, let note):
      .object([("$ref", .literal("\(id)"))] + (note == .cycle ? [("$cycle", .literal("true"))] : []))
    case .nested(let document): .object([("$nested", json(document))])
    }
  }

  private static let nativeClasses: Set = [
    "NSString", "NSMutableString", "NSArray", "NSMutableArray", "NSDictionary", "NSMutableDictionary",
  ]

  private static let reserved: Set = [
    "$class", "$id", "$ref", "$cycle", "$value", "$entries", "$nested", "$deferred", "$data", "$date", "$real", "$uid",
  ]

  private static func escaped(_ key: String) -> String {
    key.hasPrefix("$") && reserved.contains("$" + key.drop { $0 == "$" }) ? "$" + key : key
  }

  private static func json(_ value: PlistValue) -> JSON {
    switch value {
    case .bool(let value): .literal("\(value)")
    case .integer(let value): .literal("\(value)")
    case .unsignedInteger(let value): .literal("\(value)")
    case .real(let value): value.isFinite ? .literal("\(value)") : .object([("$real", .text("\(value)"))])
    case .date(let date): .object([("$date", .text(PlistValue.displayText(of: date)))])
    case .data(let data): .object([("$data", .text(data.base64EncodedString()))])
    case .string(let text): .text(text)
    case .uid(let id): .object([("$uid", .literal("\(id)"))])
    case .null, .array, .set, .dictionary: .literal("null")
    }
  }
}
