/// What `verify` found.
public struct VerifyReport: Sendable {
  /// How many values are sound.
  public internal(set) var soundCount = 0
  /// An error for each value that is not, with its key.
  public internal(set) var damaged: [ArchiveError] = []
  /// The names of what other programs keep in the store's folder: their files, subfolders and links.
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
    if storage.capabilities.contains(.nativeValues) { return true }
    return try layers.detectsDamage && isOwn(key) || origin(ofKey: key) == .store
  }
}
