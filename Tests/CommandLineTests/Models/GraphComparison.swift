import TestSupport

/// Compares two archives as their original classes would read them: the same keys, classes and forms, and objects that
/// are shared in the same way.
struct GraphComparison {
  private let original: ArchiveGraph
  private let copy: ArchiveGraph

  init(_ original: Data, _ copy: Data) throws {
    self.original = try ArchiveGraph(data: original)
    self.copy = try ArchiveGraph(data: copy)
  }

  func firstDifference() throws -> String? {
    var pending = [(PlistValue.dictionary(original.top), PlistValue.dictionary(copy.top), "")]
    var seen: Set<[PlistValue]> = []
    var twins: [PlistValue: PlistValue] = [:]
    while let (left, right, path) = pending.popLast() {
      switch (left, right) {
      case (.uid, .uid):
        guard seen.insert([left, right]).inserted else { continue }
        switch try (original.node(left), copy.node(right)) {
        case (.object(let one), .object(let other)) where one.className == other.className:
          let isValue = Self.valueClasses.contains(one.className.replacing("NSMutable", with: "NS"))
          if !isValue, twins.updateValue(right, forKey: left) != nil { return "\(path) is no longer shared" }
          if !isValue, !one.superclassNames.isEmpty, one.superclassNames != other.superclassNames {
            return "\(path): \(one.superclassNames) became \(other.superclassNames)"
          }
          if try isSameValue(left, right, className: one.className) { continue }
          try pending.append(
            (.dictionary(fields(one, in: original)), .dictionary(fields(other, in: copy)), path + "/" + one.className))
        case (.value(let one), .value(let other)): pending.append((one, other, path))
        case (.null, .null): break
        case (.object(let one), .value) where try isSameValue(left, right, className: one.className): break
        case (let one, let other): return "\(path): \(one) became \(other)"
        }
      case (.array(let one), .array(let other)) where one.count == other.count:
        pending += zip(one, other).map { ($0, $1, path) }
      case (.dictionary(let one), .dictionary(let other)) where Set(one.keys) == Set(other.keys):
        pending += zip(one.sortedEntries, other.sortedEntries).map {
          ($0.value, $1.value, path.suffix(80) + "." + ($0.key.string ?? ""))
        }
      default: guard left == right else { return "\(path): \(left) became \(right)" }
      }
    }
    return nil
  }

  /// Swift has these as values, which have no identity.
  private static let valueClasses: Set = [
    "NSArray", "NSDictionary", "NSSet", "NSString", "NSData", "NSDate", "NSURL", "NSUUID", "NSNull", "NSColor",
    "UIColor",
    "NSFont", "UIFont", "NSAttributedString", "NSDecimalNumberPlaceholder",
  ]

  /// Whether both load as the same value, for the classes that have several ways to store one.
  private func isSameValue(_ left: PlistValue, _ right: PlistValue, className: String) throws -> Bool {
    func isSame<Value: Equatable>(as type: Value.Type) throws -> Bool {
      let values = try [(original, left), (copy, right)].map { graph, value in
        var graph = graph
        graph.top = ["root": value]
        return try Unarchiver().decode(type, from: graph.encoded(as: .binary))
      }
      return values[0] == values[1]
    }
    guard try original.node(left) != copy.node(right) else { return false }
    return switch className.replacing("NSMutable", with: "NS") {
    case "NSString", "NSData": try text(left, in: original) == text(right, in: copy)
    case "NSAttributedString": try isSame(as: ArchivedText.self)
    case "NSDecimalNumberPlaceholder": try isSame(as: Decimal.self)
    default: false
    }
  }

  /// The bytes of text or data.
  private func text(_ value: PlistValue, in graph: ArchiveGraph) throws -> Data? {
    switch try graph.node(value) {
    case .value(.string(let text)): Data(text)
    case .value(.data(let data)): data
    case .object(let object) where object.fields.count == 1: try text(object.fields.values[0], in: graph)
    default: nil
    }
  }

  /// The members of a set or dictionary are put in an order that does not depend on the writer.
  private func fields(_ object: ArchiveGraph.Object, in graph: ArchiveGraph) throws -> PlistDictionary {
    guard !object.className.hasSuffix("Array"),
      Self.valueClasses.contains(object.className.replacing("NSMutable", with: "NS")),
      case .array(let members) = object.fields["NS.objects"],
      case .array(let keys) = object.fields["NS.keys"] ?? .array(members)
    else { return object.fields }
    let order = try keys.map { try summary($0, in: graph, depth: 3) }.enumerated().sorted { $0.element < $1.element }
      .map(\.offset)
    return ["keys": .array(order.map { keys[$0] }), "members": .array(order.map { members[$0] })]
  }

  private func summary(_ value: PlistValue, in graph: ArchiveGraph, depth: Int) throws -> String {
    if let text = try text(value, in: graph) { return text.base64EncodedString() }
    switch try graph.node(value) {
    case .object(let object) where depth > 0:
      return try object.className
        + object.fields.sortedEntries.map { try summary($0.value, in: graph, depth: depth - 1) }.joined()
    case .value(let plain) where !plain.isContainer: return "\(plain)"
    default: return ""
    }
  }
}
