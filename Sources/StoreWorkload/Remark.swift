import ArchiveCore

/// A part of an `Item` that tests whether unknown fields survive.
///
/// A new remark acts as a newer build of an app, and encodes the extra field `later`. A decoded remark acts as an older
/// build, which does not know that field. So `later` stays in the store only if every call that loads and saves the
/// item preserves unknown fields.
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
    // A decoded remark must not even ask for the container of `Later`. A type that has a coding key and writes nothing
    // for it is taken to have cleared that field.
    guard isNew else { return }
    var later = encoder.container(keyedBy: Later.self)
    try later.encode("b", forKey: .later)
  }

  static func == (left: Remark, right: Remark) -> Bool { true }

  func hash(into hasher: inout Hasher) {}

  /// Whether an encoded item has a remark that has lost its `later` field.
  static func isDamaged(in item: Data) throws -> Bool {
    try Unarchiver().decode(Stored.self, from: item).remark.map { $0["later"] == nil } == true
  }
}
