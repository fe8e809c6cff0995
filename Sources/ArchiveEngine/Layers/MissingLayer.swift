/// A built-in layer that wrote a store's values, and that the URL with which it was opened does not name.
enum MissingLayer: String {
  case encrypted, checked, zlib

  /// The layer whose form some bytes have.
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

  /// The layer whose form the first eight values of a store all have. Most stores answer with their first value.
  init?(shownBy store: any StoreSnapshot, zlibProbe: ZlibProbe) throws {
    var found: MissingLayer?
    for key in try store.keys(in: KeyScan(limit: 8)) {
      // A value that cannot be read shows nothing, and whoever needs it gets the error.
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
