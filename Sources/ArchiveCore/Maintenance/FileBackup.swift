import StoreSupport

extension BackendRegistry {
  /// Writes one state of a backend's own bytes as a file store, which gets its name only when it is complete.
  func backUp(_ source: any ArchiveStore, to path: String) throws {
    guard case .store(let openFiles)? = backends.last(where: { $0.scheme == "file" })?.opening else {
      throw ArchiveError(
        .unsupported, "this store's backup is a file store", remedy: "Open it with .file among the backends.")
    }
    if let damage = try source.unlistedDamage().first { throw damage }
    let folder = source as? any SharedFolderStore
    try Files.publishDirectory(path) { partial in
      let files = try openFiles(
        StoreSettings(address: partial, isVerbatim: true, options: ["max_size": "\(Int32.max)"]))
      try source.withSnapshot { state in
        for scan in source.wholeScans {
          try state.forEachChunk(of: scan) { entries in
            let changes = try entries.map { key, value in
              var change = StoreBatch.Change(key: key, data: value.data)
              change.isForeign = try folder.map { try $0.origin(ofKey: key) != .store } ?? false
              return change
            }
            try files.apply(StoreBatch(changes: changes))
          }
        }
      }
      try files.close()
    }
  }
}

extension RecordKeeper {
  func backup(to path: String) throws { try (lineage.backup ?? store.backup)(PathResolver().resolve(new: path)) }
}
