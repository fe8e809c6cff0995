extension LayerStack {
  /// Copies one snapshot of the backend's raw bytes to `destination`, including reserved records and bypassing all
  /// layers.
  package func copyBackend(to destination: any ArchiveStore) throws {
    try backend.withSnapshot { state in
      for scan in backend.wholeScans {
        var cursor = Cursor(scan)
        while let items = try cursor.nextScanned(in: state) {
          let changes = try items.entries().map { key, value in
            var change = StoreBatch.Change(key: key, data: value.data)
            change.isForeign = try folder.map { try $0.origin(ofKey: key) != .store } ?? false
            return change
          }
          try destination.apply(StoreBatch(changes: changes))
        }
      }
    }
  }
}
