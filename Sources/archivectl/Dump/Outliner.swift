import ArchiveKit

/// Turns bytes into an outline. One budget covers a file and all that is nested in it.
final class Outliner {
  private let limits: ArchiveLimits
  private var remainingValues: Int
  private var remainingBytes: Int
  private var nesting = 0

  init(limits: ArchiveLimits) {
    (self.limits, remainingValues, remainingBytes) = (limits, limits.maxExpansion, limits.maxSize)
  }

  func document(_ stored: Data, depth: Int = 0) throws -> Outline.Document {
    let data = try stored.inflatedIfCompressed(limits: ArchiveLimits(maxSize: remainingBytes))
    remainingBytes -= data.count
    remainingValues += 2 * data.count
    let plist = try PlistValue(document: data, limits: limits)
    let format = "\(DataFormat(detecting: data))" + (stored.isCompressed ? ", in \(DataFormat(detecting: stored))" : "")
    guard plist.isKeyedArchive else {
      return Outline.Document(format: format, root: try outline(plist, depth: depth) { _, _ in nil })
    }
    return try GraphOutliner(ArchiveGraph(plist), outliner: self, limits: limits).document(
      format: "a keyed archive in " + format, depth: depth)
  }

  func outline(_ value: PlistValue, depth: Int, resolve: (UInt32, _ depth: Int) throws -> Outline?) throws -> Outline {
    remainingValues -= 1
    guard remainingValues >= 0 else { throw limits.expansionError }
    func child(_ value: PlistValue) throws -> Outline { try outline(value, depth: depth + 1, resolve: resolve) }
    switch value {
    case .array(let members), .set(let members): return Outline(content: .list(try members.map(child)))
    case .dictionary(let dictionary):
      return Outline(
        content: Self.content(of: try dictionary.sortedEntries.map { try (child($0.key), child($0.value)) }))
    case .uid(let id): return try resolve(id, depth) ?? Outline(content: .leaf(value))
    case .data(let data):
      return Outline(content: nested(data, depth: depth).map(Outline.Content.nested) ?? .leaf(value))
    default: return Outline(content: .leaf(value))
    }
  }

  static func content(of pairs: [(key: Outline, value: Outline)]) -> Outline.Content {
    let fields = pairs.compactMap { pair -> (String, Outline)? in
      if case .leaf(.string(let key)) = pair.key.content, pair.key.id == nil { (key, pair.value) } else { nil }
    }
    return fields.count == pairs.count ? .fields(fields) : .pairs(pairs)
  }

  /// Data that only looks like a plist is shown as the data that it is.
  private func nested(_ data: Data, depth: Int) -> Outline.Document? {
    guard nesting < 8, depth < 100, remainingValues > 0, remainingBytes > 0,
      [.binary, .xml, .zlib, .gzip].contains(DataFormat(detecting: data))
    else { return nil }
    nesting += 1
    defer { nesting -= 1 }
    let document = try? document(data, depth: depth + 1)
    // Failed attempts cost time too, so only some dozens are made.
    if document == nil, data.count > 256 { remainingBytes -= min(remainingBytes, limits.maxSize / 64) }
    return document
  }
}
