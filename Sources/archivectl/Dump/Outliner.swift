import ArchiveKit

/// Opens the input of `dump` and the archives nested in it, each with a `GraphOutliner`. One size limit covers them
/// all.
final class Outliner {
  private let limits: ArchiveLimits
  private var remainingBytes: Int

  init(limits: ArchiveLimits) {
    self.limits = limits
    remainingBytes = limits.maxSize
  }

  func document(_ stored: Data) throws -> Outline.Document {
    try document(stored, at: GraphOutliner.Place(), limits: limits).document
  }

  /// Opens a data value as a nested archive or plist, and returns it with its size after decompression.
  ///
  /// Returns nil if the data is not a valid plist, is nested too deeply, or exceeds the limits.
  func nested(_ data: Data, at place: GraphOutliner.Place) -> (document: Outline.Document, size: Int)? {
    guard place.nesting < 8, place.depth < 100, remainingBytes > 0,
      [.binary, .xml, .zlib, .gzip].contains(DataFormat(detecting: data))
    else { return nil }
    // A file can hold any number of nested archives, so each may expand only in proportion to its own size.
    var own = limits
    own.maxExpansion = min(limits.maxExpansion, 16 * data.count)
    let opened = try? document(data, at: place.insideData, limits: own)
    // Failed attempts cost time too. Charge each large one a 64th of the size limit, so that about 64 are made at most.
    if opened == nil, data.count > 256 { remainingBytes -= min(remainingBytes, limits.maxSize / 64) }
    return opened
  }

  private func document(_ stored: Data, at place: GraphOutliner.Place, limits: ArchiveLimits) throws -> (
    document: Outline.Document, size: Int
  ) {
    let data = try stored.inflatedIfCompressed(limits: ArchiveLimits(maxSize: remainingBytes))
    remainingBytes -= data.count
    let archive = try StoredArchive(data, limits: limits)
    let format =
      (archive.isKeyed ? "a keyed archive in " : "") + "\(DataFormat(detecting: data))"
      + (stored.isCompressed ? ", in \(DataFormat(detecting: stored))" : "")
    return (try GraphOutliner(archive, outliner: self).document(format: format, at: place), data.count)
  }
}
