import StoreSupport

extension BackendRegistry {
  /// Writes one state of a backend's own bytes as a file store, which gets its name only when it is complete.
  func backUp(_ source: any ArchiveStore, to path: String) throws {
    guard backends.contains(where: { $0.scheme == "file" }) else {
      throw ArchiveError(
        .unsupported, "this store's backup is a file store", remedy: "Open it with .file among the backends.")
    }
    let target = URL(filePath: path).path
    guard try FileStatus(of: target).map({ try $0.isDirectory && Files.names(in: target).isEmpty }) != false else {
      throw ArchiveError(.conflict, "\(target) already holds data", remedy: "Name a new directory.")
    }
    if let damage = try source.unlistedDamage().first { throw damage }
    let partial = Files.parent(of: target) + "/.archivekit-backup-\(UUID())"
    try Files.makeDirectory(partial)
    do {
      let files = try open(StoreConfiguration(url: partial, options: ["max_size": "\(Int32.max)"])).records.store
      try source.withSnapshot { state in
        for scan in source.wholeScans {
          try state.forEachChunk(of: scan) {
            try files.apply(StoreBatch(changes: $0.map { .init(key: $0, data: $1.data) }))
          }
        }
      }
      try files.close()
      try Files.move(partial, to: target)
    } catch {
      // The first error is the one to report.
      try? FileManager.default.removeItem(atPath: partial)
      throw error
    }
    try Files.syncDirectory(Files.parent(of: target))
  }
}

extension RecordKeeper {
  func backup(to path: String) throws { try (lineage.backup ?? store.backup)(path) }
}
