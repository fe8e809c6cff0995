extension RecordKeeper {
  /// Throws one error for a store that was opened without a layer, in place of one for each of its values.
  func checkHasAllLayers() throws {
    if let layer = try missingLayer() { throw layer.error }
  }

  /// A copy takes no records of a layer along, and without its dictionary a compressed value is lost.
  func checkNeedsNoDictionaries(in state: any StoreSnapshot) throws {
    guard keepsRecords, lineage.plaintextGuard != nil, !lineage.zlibProbe.isLayerInUse else { return }
    guard try state.keys(in: KeyScan(prefix: ReservedKey.prefix + "z:", limit: 1)).isEmpty else {
      throw MissingLayer.zlib.error
    }
  }

  func missingLayer() throws -> MissingLayer? {
    guard let plaintextGuard = lineage.plaintextGuard else { return nil }
    if try plaintextGuard.isStoreEncrypted() { return .encrypted }
    return try MissingLayer(shownBy: LatestState(store: store), zlibProbe: lineage.zlibProbe)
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
