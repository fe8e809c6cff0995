import ArchiveKit

/// Follows the references of one keyed archive.
final class GraphOutliner {
  /// Deeper objects start again at the margin, which also keeps the JSON within what jq reads.
  private static let maxDepth = 40

  private let graph: ArchiveGraph
  private let outliner: Outliner
  private let plainTexts: [UInt32: String]
  private var referenceCounts: [UInt32: Int] = [:]
  private var open: Set<UInt32> = []
  private var seen: Set<UInt32> = []
  private var deferred: ArraySlice<UInt32> = []

  init(_ graph: ArchiveGraph, outliner: Outliner, limits: ArchiveLimits) throws {
    (self.graph, self.outliner, plainTexts) = (graph, outliner, try graph.plainTexts(limits: limits))
    var pending = [PlistValue.dictionary(graph.top)]
    while let value = pending.popLast() {
      switch value {
      case .array(let members), .set(let members): pending += members
      case .dictionary(let dictionary): pending += dictionary.entries.flatMap { [$0.key, $0.value] }
      case .uid(let id):
        referenceCounts[id, default: 0] += 1
        guard referenceCounts[id] == 1 else { continue }
        switch try graph.node(value) {
        case .null: break
        case .value(let inner): pending.append(inner)
        case .object(let object): pending.append(.dictionary(object.fields))
        }
      default: break
      }
    }
  }

  func document(format: String, depth: Int) throws -> Outline.Document {
    var document = Outline.Document(format: format, root: try outline(.dictionary(graph.top), depth: depth))
    while let id = deferred.popFirst() {
      var outline = try entry(id, node: graph.node(.uid(id)), depth: depth + 1)
      outline.id = id
      document.deferred.append(outline)
    }
    return document
  }

  private func outline(_ value: PlistValue, depth: Int) throws -> Outline {
    try outliner.outline(value, depth: depth, resolve: follow)
  }

  private func follow(_ id: UInt32, depth: Int) throws -> Outline {
    guard !seen.contains(id) else {
      return Outline(content: .reference(id, note: open.contains(id) ? .cycle : .shared))
    }
    let node = try graph.node(.uid(id))
    if let leaf = Self.smallLeaf(node) { return try outline(leaf, depth: depth) }
    seen.insert(id)
    guard depth < Self.maxDepth else {
      deferred.append(id)
      return Outline(content: .reference(id, note: .deferred))
    }
    var outline = try entry(id, node: node, depth: depth)
    if referenceCounts[id] != 1 { outline.id = id }
    return outline
  }

  /// A value that is clearer repeated than referred to.
  private static func smallLeaf(_ node: ArchiveGraph.Node) -> PlistValue? {
    switch node {
    case .null: .null
    case .object(let object): object.className == "NSNull" ? .null : nil
    case .value(.string(let text)): text.utf8.count <= 256 ? .string(text) : nil
    case .value(.data(let data)): data.count <= 32 ? .data(data) : nil
    case .value(.array), .value(.set), .value(.dictionary), .value(.uid): nil
    case .value(let value): value
    }
  }

  private func entry(_ id: UInt32, node: ArchiveGraph.Node, depth: Int) throws -> Outline {
    open.insert(id)
    defer { open.remove(id) }
    switch node {
    case .null: return Outline(content: .leaf(.null))
    case .value(.uid(let next)): return Outline(content: .list([try follow(next, depth: depth + 1)]))
    case .value(let value): return try outline(value, depth: depth)
    case .object(let object):
      let content = try plainTexts[id].map(Outline.Content.plain) ?? foundationContent(of: object, depth: depth)
      return Outline(
        content: try content ?? outline(.dictionary(object.fields), depth: depth).content,
        className: object.className == "NSDecimalNumberPlaceholder" ? "NSDecimalNumber" : object.className)
    }
  }

  /// Strings, data and collections without their storage keys. Nil unless these are the object's only fields.
  private func foundationContent(of object: ArchiveGraph.Object, depth: Int) throws -> Outline.Content? {
    let fields = object.fields
    func child(_ value: PlistValue) throws -> Outline { try outline(value, depth: depth + 1) }
    if fields.count == 2, case .array(let keys) = fields["NS.keys"],
      case .array(let values) = fields["NS.objects"], keys.count == values.count
    {
      return Outliner.content(of: try zip(keys, values).map { try (child($0), child($1)) })
    }
    let numbered = Dictionary(fields.entries.map { ($0.key.string ?? "", $0.value) }) { first, _ in first }
    let members = fields.keys.indices.compactMap { numbered["NS.object.\($0)"] }
    if !members.isEmpty, members.count == fields.count { return .list(try members.map(child)) }
    guard fields.count == 1,
      let only = fields["NS.objects"] ?? fields["NS.string"] ?? fields["NS.data"] ?? fields["NS.bytes"]
    else { return nil }
    if case .uid = only { return nil }
    if object.className.hasSuffix("String"), case .data(let bytes) = only,
      let text = String(validating: bytes, as: UTF8.self)
    {
      return .leaf(.string(text))
    }
    return try outline(only, depth: depth).content
  }
}
