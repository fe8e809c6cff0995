/// The result of checking a store for damage with `verify`.
public struct VerifyReport: Sendable {
  /// The number of values that passed all checks of their bytes.
  public internal(set) var soundCount = 0
  /// An error for each damaged value, with its key, and for each problem in the store's reserved records or files.
  public internal(set) var damaged: [ArchiveError] = []
  /// The names of the files, subfolders and links that other programs keep in the store's folder, which are not counted
  /// as values.
  public internal(set) var skipped: [String] = []
}

extension Engine {
  package func verify(limits: ArchiveLimits, progress: (Int) -> Void) throws -> VerifyReport {
    func check(_ entry: StoredEntry) throws {
      try options.limits.checkSize(entry.value.data.count)
      try checkIsSound(entry, limits: limits)
    }
    var soundCount = 0
    let findings = try Inspection.run(on: self) { inspection in
      try layers.checkIsComplete()
      try inspection.forEachGroup(check: check, progress: progress) { soundCount += $0.count }
      try verifyRecords(in: inspection)
      for maintainer in maintainers where storage.keepsRecords { try maintainer.verify(in: inspection) }
    }
    return VerifyReport(soundCount: soundCount, damaged: findings.damaged, skipped: findings.skipped)
  }

  /// Throws unless the value is a valid archive or property list, or consists of other bytes that are known to be
  /// unchanged since they were saved.
  func checkIsSound(_ entry: StoredEntry, limits: ArchiveLimits) throws {
    do {
      try Checksum.checkPlist(entry.value.data, limits: limits)
    } catch let error as ArchiveError {
      guard !entry.value.data.claimsToBePlist, try isAsSaved(entry.key) else { throw error }
    }
  }

  private func isAsSaved(_ key: String) throws -> Bool {
    // A defaults domain's data entry may hold any bytes.
    if storage.capabilities.contains(.nativeValues) { return true }
    return try layers.detectsDamage && isOwn(key) || origin(ofKey: key) == .store
  }
}
