@_exported import ArchiveCore

extension Backend {
  /// `zlib+lmdb:///dir?level=6`: compresses the values of any other store. `zlib:///dir` is short for `zlib+file:`.
  public static let zlib = Backend(
    layer: "zlib", summary: "Compresses the values of any store: zlib+lmdb:///dir, or zlib:///dir for files",
    options: ["level": "0 (store only) to 9 (smallest); 6 by default"]
  ) { base, settings in
    ZlibStore(base: base, codec: Codec(level: try settings.integer("level", in: 0...9) ?? 6, limits: settings.limits))
  }
}

/// Writes zlib streams. Reads those, gzip, and the plists that the store held before the layer was added.
private struct ZlibStore: ArchiveStore {
  let base: any ArchiveStore
  let codec: Codec

  func read(_ key: String) throws -> StoredValue? {
    guard var value = try base.read(key) else { return nil }
    switch DataFormat(detecting: value.data) {
    case .zlib, .gzip: value.data = try codec.inflate(value.data)
    case .binary: break
    default:
      // A stream with a damaged header can look like the start of text, so text has to prove itself.
      do {
        _ = try PlistValue(document: value.data, limits: codec.limits)
      } catch var error as ArchiveError {
        error.message = "the value is neither compressed nor a sound property list: \(error.message)"
        throw error
      }
    }
    return value
  }

  func apply(_ batch: StoreBatch) throws {
    var batch = batch
    for index in batch.changes.indices { batch.changes[index].data = try batch.changes[index].data.map(codec.deflate) }
    try base.apply(batch)
  }

  func contains(_ key: String) throws -> Bool { try base.contains(key) }
  func keys(in range: KeyRange) throws -> [String] { try base.keys(in: range) }
  func unlistedDamage() throws -> [ArchiveError] { try base.unlistedDamage() }
  func close() throws { try base.close() }
  func backup(to path: String) throws { try base.backup(to: path) }
  func compact() throws { try base.compact() }
}
