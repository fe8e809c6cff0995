import ArchiveKit

/// Writes a survey as Swift. All names from the archive stand in string literals, or are reduced to plain ASCII.
struct ModelPrinter {
  private let survey: ClassSurvey
  private var typeNames: [String: String] = [:]

  init(_ survey: ClassSurvey) {
    self.survey = survey
    var used: Set = ["StoredModel"]
    for name in survey.classes.keys.sorted() {
      // The suffix keeps it apart from Foundation's class of that name.
      let words = Self.words(in: String(name.prefix { $0 != "<" }.split(separator: ".").last ?? ""))
      typeNames[name] = Self.unique(Self.identifier(words.map(Self.capitalised).joined() + "Model"), among: &used)
    }
  }

  var lines: [String] {
    let names = survey.classes.keys.sorted()
    var lines = [
      "// Load the archive with Unarchiver().decodeTopKeys(TopKeys.self, from: data).",
      "// An archive does not say which references are weak. Mark those that lead back, or their cycles will leak.",
      "import KeyedArchive", "", "protocol StoredModel: AnyObject {}", "", "@Archivable struct TopKeys {",
    ]
    if !names.isEmpty {
      lines += ["  @ArchiveAllowed static let models: [Any.Type] = ["]
      lines += names.compactMap { typeNames[$0] }.map { "    \($0).self," } + ["  ]", ""]
    }
    lines += properties(survey.top) + ["}"]
    for name in names {
      let version = survey.versions[name].map { ", version: \($0)" } ?? ""
      lines += [
        "", "@Archivable(name: \(Self.literal(name))\(version))", "final class \(typeNames[name] ?? ""): StoredModel {",
      ]
      lines += properties(survey.classes[name] ?? [:]) + ["}"]
    }
    return lines
  }

  private func properties(_ fields: ClassSurvey.Fields) -> [String] {
    var used: Set = ["models", "self", "init", "encode"]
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
      case .unseen, .kept: "ArchivedValue"
      case .simple(let name): name
      case .object(let className): typeNames[className] ?? "ArchivedValue"
      case .anyObject: isOptional ? "(any StoredModel)" : "any StoredModel"
      case .list(let member, let hasNil): "[\(spelling(member, isOptional: hasNil))]"
      case .table(let key, let value, let hasNil): "[\(key): \(spelling(value, isOptional: hasNil))]"
      }
    return plain + (isOptional ? "?" : "")
  }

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
    var (candidate, number) = (name, used.count)
    while !used.insert(candidate).inserted { (candidate, number) = ("\(name)_\(number)", number + 1) }
    return candidate
  }

  private static func literal(_ text: String) -> String {
    "\"" + text.unicodeScalars.map { $0.escaped(asASCII: true) }.joined() + "\""
  }
}
