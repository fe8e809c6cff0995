import ArchiveBackendKit

/// One complete state of a file store: a state of its files, plus the packed records in the ``RecordLog``.
///
/// The ``LogHead`` among those files says how much of the log belongs to this state.
final class FolderState: StoreSnapshot {
  private let files: any StoreSnapshot
  private let log: RecordLog
  /// The reserved records from the ``RecordLog``, once loaded. The outer nil means that the log has not been read yet,
  /// and the inner nil that it is damaged beyond repair.
  private var known: (any StoreSnapshot)??

  init(of files: any StoreSnapshot, log: RecordLog) {
    self.files = files
    self.log = log
  }

  /// Loads the packed records at once and returns `self`, so that the state stays usable after the lock is released.
  func pinned() throws -> FolderState {
    _ = try records()
    return self
  }

  func read(_ key: String) throws -> StoredValue? {
    guard ReservedKey.isPacked(key) else { return try files.read(key) }
    guard let records = try records() else { throw log.lossError }
    return try records.read(key)
  }

  func contains(_ key: String) throws -> Bool {
    try ReservedKey.isPacked(key) ? records()?.contains(key) == true : files.contains(key)
  }

  func keys(in scan: KeyScan) throws -> [String] {
    var keys: [String] = []
    for (part, isPacked) in scan.partsByPacking {
      var rest = part
      rest.limit = scan.limit - keys.count
      keys += try (isPacked ? records() : files)?.keys(in: rest) ?? []
    }
    return keys
  }

  func count(in scan: KeyScan) throws -> Int {
    try scan.partsByPacking.reduce(0) { try $0 + (($1.isPacked ? records() : files)?.count(in: $1.scan) ?? 0) }
  }

  private func records() throws -> (any StoreSnapshot)? {
    if let known { return known }
    let records = try log.records(in: files)
    known = .some(records)
    return records
  }
}
