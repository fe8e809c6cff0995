extension RecordKeeper {
  /// Throws one error for a store that was opened without a layer, in place of one for each of its values.
  func checkHasAllLayers() throws {
    guard let plaintextGuard = lineage.plaintextGuard else { return }
    try plaintextGuard.checkNotEncrypted()
    if let layer = try MissingLayer(shownBy: LatestState(store: store)) { throw layer.error }
  }

  /// Throws unless a value is a sound archive or property list, or other bytes that are known to be as they were saved.
  func checkIsSound(_ entry: StoredEntry, limits: ArchiveLimits) throws {
    do {
      try Checksum.checkPlist(entry.value.data, limits: limits)
    } catch let error as ArchiveError {
      guard !entry.value.data.claimsToBePlist, try isAsSaved(entry.key) else { throw error }
    }
  }

  private func isAsSaved(_ key: String) throws -> Bool {
    // A domain's data entry may hold any bytes.
    if capabilities.contains(.nativeValues) { return true }
    return try lineage.detectsDamage && isOwn(key) || origin(ofKey: key) == .store
  }
}
