import ArchiveKit

/// Prints an `Outline` as an indented tree, for people to read.
struct TreePrinter {
  let console: Console

  func print(_ document: Outline.Document) throws {
    try console.line("# " + document.format)
    try printBody(of: document, indent: "")
  }

  private func printBody(of document: Outline.Document, indent: String) throws {
    if case .fields(let fields) = document.root.content, fields.count > 0 {
      try printChildren(of: document.root.content, indent: indent)
    } else {
      try print(document.root, label: "", indent: indent)
    }
    while let outline = try document.nextDeferred() { try print(outline, label: "continued: ", indent: indent) }
  }

  private func print(_ outline: Outline, label: String, indent: String) throws {
    let parts = [outline.className, outline.id.map { "#\($0)" }, Self.summary(of: outline)]
    try console.line(indent + label + parts.compactMap(\.self).joined(separator: " "))
    try printChildren(of: outline.content, indent: indent + "  ")
  }

  private func printChildren(of content: Outline.Content, indent: String) throws {
    switch content {
    case .list(let members):
      try members.visit { try print($1, label: "[\($0)] ", indent: indent) }
    case .fields(let fields): try fields.visit { try print($1.value, label: $1.key + ": ", indent: indent) }
    case .pairs(let pairs):
      try pairs.visit { _, pair in
        try print(pair.key, label: "key: ", indent: indent)
        try print(pair.value, label: "value: ", indent: indent)
      }
    case .nested(let document): try printBody(of: document, indent: indent)
    case .leaf, .plain, .reference: break
    }
  }

  private static func summary(of outline: Outline) -> String? {
    func count(_ number: Int, _ one: String, _ many: String) -> String { "(\(number) \(number == 1 ? one : many))" }
    return switch outline.content {
    case .leaf(let value): text(of: value)
    case .plain(let text): text
    case .list(let members): count(members.count, "item", "items")
    case .fields(let fields):
      outline.className?.hasSuffix("Dictionary") == false ? nil : count(fields.count, "entry", "entries")
    case .pairs(let pairs): count(pairs.count, "entry", "entries")
    case .reference(let id, let note): "-> #\(id) (\(note == .deferred ? "continued below" : note.rawValue))"
    case .nested(let document): "<\(document.format)>"
    }
  }

  private static func text(of value: PlistValue) -> String {
    switch value {
    case .bool(let value): "\(value)"
    case .integer(let value): "\(value)"
    case .unsignedInteger(let value): "\(value)"
    case .real(let value): "\(value)"
    case .date(let date): PlistValue.displayText(of: date)
    case .string(let text): JSONPrinter.quoted(text)
    case .uid(let id): "UID \(id)"
    case .data(let data):
      "<\(data.count) bytes\(data.isEmpty ? "" : ": ")\(data.prefix(32).hex)\(data.count > 32 ? "…" : "")>"
    case .null, .array, .set, .dictionary: "nil"
    }
  }
}
