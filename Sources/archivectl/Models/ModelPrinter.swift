import ArchiveKit

/// Prints a `ClassInventory` as Swift declarations.
///
/// Every name from the archive is either escaped in a string literal or reduced to ASCII letters and digits, so an
/// archive cannot inject code.
struct ModelPrinter {
  private let inventory: ClassInventory
  /// The indices of the inventory's classes, sorted by class name.
  private let order: [Int]
  private var typeNames: [String]

  init(_ inventory: ClassInventory) {
    self.inventory = inventory
    order = inventory.classes.indices.sorted { inventory.classes[$0].name < inventory.classes[$1].name }
    typeNames = Array(repeating: "", count: order.count)
    var used: Set = ["StoredModel"]
    for place in order {
      // The suffix "Model" keeps the type's name from clashing with a Foundation class of the same name.
      let words = Self.words(
        in: String(inventory.classes[place].name.prefix { $0 != "<" }.split(separator: ".").last ?? ""))
      typeNames[place] = Self.unique(Self.identifier(words.map(Self.capitalised).joined() + "Model"), among: &used)
    }
  }

  func print(to console: Console) throws {
    var lines = [
      "// Load the archive with Unarchiver().decodeTopKeys(TopKeys.self, from: data), and save it with Archiver().encodeTopKeys(_:).",
      "// An archive does not say which references are weak. Mark those that lead back, or their cycles will leak.",
      "import KeyedArchive", "", "protocol StoredModel: AnyObject {}", "",
      "@Archivable final class TopKeys: NSObject {",
    ]
    if !order.isEmpty {
      lines += ["  @ArchiveAllowed static let models: [Any.Type] = ["]
      lines += order.map { "    \(typeNames[$0]).self," } + ["  ]", ""]
    }
    for line in lines + properties(inventory.top) + ["}"] { try console.line(line) }
    for place in order {
      let stored = inventory.classes[place]
      let version = stored.version.map { ", version: \($0)" } ?? ""
      let head = [
        "", "@Archivable(name: \(Self.literal(stored.name))\(version))",
        "final class \(typeNames[place]): NSObject, StoredModel {",
      ]
      for line in head + properties(stored.fields) + ["}"] { try console.line(line) }
    }
  }

  private func properties(_ fields: ClassInventory.Fields) -> [String] {
    var used = Self.takenNames
    return fields.sorted { $0.key < $1.key }.map { key, type in
      let words = Self.words(in: key.hasPrefix("NS") && key.count > 2 ? String(key.dropFirst(2)) : key)
      let first = words.first.map { $0.prefix(1).lowercased() + $0.dropFirst() } ?? "value"
      let name = Self.unique(Self.identifier(first + words.dropFirst().map(Self.capitalised).joined()), among: &used)
      let marker = name == key ? "" : "@ArchiveKey(\(Self.literal(key))) "
      return "  \(marker)var \(Self.keywords.contains(name) ? "`\(name)`" : name): \(spelling(type, isOptional: true))"
    }
  }

  private func spelling(_ type: StoredType, isOptional: Bool) -> String {
    let plain =
      switch type {
      case .unseen, .kept, .tooDeep: "ArchivedValue"
      case .simple(let name): name
      case .object(let place): typeNames[place]
      case .set(let member): "Set<\(spelling(member, isOptional: false))>"
      case .anyObject: isOptional ? "(any StoredModel)" : "any StoredModel"
      case .list(let member, let hasNil): "[\(spelling(member, isOptional: hasNil))]"
      case .table(let key, let value, let hasNil):
        "[\(key.isEmpty ? "String" : key): \(spelling(value, isOptional: hasNil))]"
      }
    return plain + (isOptional ? "?" : "")
  }

  /// The names that a property cannot have, because `NSObject` or the generated code has such a member.
  private static let takenNames = Set(
    """
    attributeKeys classCode classDescription classForArchiver classForCoder classForKeyedArchiver className copy \
    debugDescription description encode hash hashValue init isProxy models mutableCopy observationInfo self superclass
    """.split(separator: " ").map(String.init))

  private static let keywords = Set(
    """
    as associatedtype await break case catch class continue default defer deinit do else enum extension fallthrough \
    false fileprivate for func guard if import in inout internal is let nil operator precedencegroup private protocol \
    public repeat rethrows return static struct subscript super switch throw throws true try typealias var where while
    """.split(separator: " ").map(String.init))

  private static func words(in name: String) -> [Substring] {
    name.prefix(80).split { !$0.isASCII || !($0.isLetter || $0.isNumber) }
  }

  private static func capitalised(_ word: Substring) -> String { word.prefix(1).uppercased() + word.dropFirst() }

  private static func identifier(_ name: String) -> String { name.first?.isNumber == true ? "value" + name : name }

  private static func unique(_ name: String, among used: inout Set<String>) -> String {
    var candidate = name
    var number = used.count
    while !used.insert(candidate).inserted {
      candidate = "\(name)_\(number)"
      number = number + 1
    }
    return candidate
  }

  private static func literal(_ text: String) -> String {
    "\"" + text.unicodeScalars.map { $0.escaped(asASCII: true) }.joined() + "\""
  }
}
