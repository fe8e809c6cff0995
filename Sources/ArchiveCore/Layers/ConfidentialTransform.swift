/// A transform that keeps values secret, under keys that can be rotated.
public protocol ConfidentialTransform: ValueTransform {
  /// Whether the user accepts indexes. Their values are part of the names of records, which no transform changes.
  var allowsIndexes: Bool { get }

  /// Names for the keys at hand, which give nothing away. The first is that of the key for new values.
  func keyIDs() throws -> [String]

  /// The name of the key that some stored bytes need. Nil if they are not encrypted.
  func keyID(of stored: Data) -> String?
}

extension ConfidentialTransform {
  /// Throws if the store's first values all need other keys, so that a program with a wrong key replaces none of them.
  func checkKeys(against base: any ArchiveStore) throws {
    var refusal: ArchiveError?
    for key in try base.keys(in: KeyRange(limit: 8)) {
      do {
        guard let stored = try base.read(key), keyID(of: stored.data) != nil else { continue }
        _ = try decode(stored.data, forKey: key)
        return
      } catch let error as ArchiveError where error.isAboutValue {
        // Damage says nothing about the keys.
        if error.kind == .unknownKey { refusal = error }
      }
    }
    if let refusal { throw refusal }
  }
}

extension ArchiveStore {
  /// The outermost such transform that no other kind of layer hides, with the store below it.
  var confidentialLayer: (transform: any ConfidentialTransform, base: any ArchiveStore)? {
    guard let layer = self as? TransformedStore else { return nil }
    return (layer.transform as? any ConfidentialTransform).map { ($0, layer.base) } ?? layer.base.confidentialLayer
  }
}

extension RecordKeeper {
  func checkAllowsIndexes() throws {
    guard lineage.refusesIndexes else { return }
    throw ArchiveError(
      .unsupported, "an index would expose its values, which are not encrypted",
      remedy: "To accept that, add indexes=exposed to the URL.")
  }
}
