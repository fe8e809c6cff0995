import ArchiveCore

/// A part of an item that plays two builds. A new one is written with a field that a loaded one knows nothing of, so
/// that field is in the store only for as long as each call that loads and saves the item keeps it.
struct Remark: Hashable, Sendable, Codable {
  private enum Known: CodingKey { case text }
  private enum Later: CodingKey { case later }

  private struct Stored: Decodable {
    let remark: [String: String]?
  }

  private var isNew = true

  init() {}

  init(from decoder: any Decoder) throws {
    _ = try decoder.container(keyedBy: Known.self).decode(String.self, forKey: .text)
    isNew = false
  }

  func encode(to encoder: any Encoder) throws {
    var known = encoder.container(keyedBy: Known.self)
    try known.encode("a", forKey: .text)
    // A build that has the key and writes nothing for it has cleared the field, so the older one must not see it.
    guard isNew else { return }
    var later = encoder.container(keyedBy: Later.self)
    try later.encode("b", forKey: .later)
  }

  static func == (left: Remark, right: Remark) -> Bool { true }

  func hash(into hasher: inout Hasher) {}

  /// Whether a stored item has a remark without that field.
  static func isDamaged(in item: Data) throws -> Bool {
    try Unarchiver().decode(Stored.self, from: item).remark.map { $0["later"] == nil } == true
  }
}
