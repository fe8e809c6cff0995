/// A built-in layer that wrote a store's values, but is missing from the URL with which the store was opened.
enum MissingLayer: String {
  case encrypted, checked, zlib

  /// Identifies the layer whose output `data` looks like. Returns nil if there is none.
  init?(formOf data: Data) {
    let format = DataFormat(detecting: data)
    if format == .encrypted {
      self = .encrypted
    } else if data.suffix(4).elementsEqual("\0AKc".utf8) {
      self = .checked
    } else if format == .zlib {
      self = .zlib
    } else {
      return nil
    }
  }

  /// Identifies the layer whose output all of a store's first eight values look like. Returns nil if there is no such
  /// layer, which for most stores the first value already shows.
  init?(shownBy store: any StoreSnapshot, zlibProbe: ZlibProbe) throws {
    var found: MissingLayer?
    for key in try store.keys(in: KeyScan(limit: 8)) {
      // Skip a value that cannot be read. The call that needs it reports the error.
      guard let data = try? store.read(key)?.data else { continue }
      let layer = MissingLayer(formOf: data)
      guard layer != nil, found == nil || layer == found else { return nil }
      guard layer != .zlib || zlibProbe.showsMissingLayer(data) else { return nil }
      found = layer
    }
    guard let found else { return nil }
    self = found
  }

  var error: ArchiveError {
    let remedy =
      self == .encrypted
      ? "Add the layer and its keys, as in encrypted+lmdb:///dir?keyfile=keys."
      : "Add it, as in \(rawValue)+lmdb:///dir."
    return ArchiveError(
      .configuration, "the store was written with the layer \(rawValue)+, which this URL lacks", remedy: remedy)
  }
}
