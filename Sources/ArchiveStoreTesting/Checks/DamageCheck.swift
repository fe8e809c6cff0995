import StoreSupport

/// Flips a bit of a stored value, and checks that the store drops nothing without reporting it.
enum DamageCheck {
  static func run(_ trial: Trial) throws {
    let (site, folder) = try trial.newSiteWithFolder()
    // Each value is written separately, so that a log has intact entries after the damaged one.
    let values = ["before", "damaged", "after", "last"].enumerated().map {
      (key: $1, data: Data(noise: 600, seed: UInt64($0)))
    }
    trial.note("set \(values.map(\.key).quoted) one after the other, and close the store")
    let writer = try trial.open(site)
    for (key, data) in values { try writer.set(key, data) }
    try writer.close()

    let stored = try keysWithBytes(of: values, in: folder)
    let fingerprint = values[1].data[300..<316]
    let didFlip = try flipBit(of: fingerprint, in: folder)
    guard didFlip else {
      throw NotChecked("the suite cannot find a value's bytes in the files")
    }
    trial.note("flip one bit of the value of \"damaged\" in the store's file")
    for step in ["open the store, read it, and try to write", "open it once more and read it"] {
      trial.note(step)
      // A store may refuse to open with `corrupt`, since that reports the damage.
      guard let store = try tolerating(.corrupt, in: { try trial.open(site) }) else { continue }
      try checkNothingIsMissingUnreported(of: values, in: store)
      _ = try tolerating(.corrupt) { try store.set("new", Data([1])) }
      try store.close()
    }
    let remaining = try keysWithBytes(of: values, in: folder)
    if let wiped = stored.first(where: { !remaining.contains($0) }) {
      throw BrokenPromise("the bytes of \(wiped.quoted) have been wiped")
    }
  }

  /// Returns the keys whose values are still in the files, judging by 16 bytes away from the flipped bit.
  private static func keysWithBytes(of values: [(key: String, data: Data)], in folder: String) throws -> [String] {
    try values.filter { try !FolderListing.files(holding: $0.data[100..<116], in: folder).isEmpty }.map(\.key)
  }

  private static func checkNothingIsMissingUnreported(of values: [(key: String, data: Data)], in store: WatchedStore)
    throws
  {
    let listed = try tolerating(.corrupt) { try store.keys(in: KeyRange()) }
    for (key, data) in values {
      let found = try tolerating(.corrupt) { try store.read(key) }
      // The store may return the damaged value's altered bytes, because `Archives` detects that by their checksum.
      if let found, let value = found, key != "damaged" {
        try require(value.data == data, "\(key.quoted) now holds \(Optional(value.data).summary)")
      }
      let isDenied = try found == nil && tolerating(.corrupt, in: { try store.contains(key) }) == false
      try require(!isDenied, "\(key.quoted) is damaged, and contains says that it is absent", methods: "contains")
      guard found.map({ $0 == nil }) == true || listed?.contains(key) == false else { continue }
      for method in ["unlistedDamage", "unlistedDamageInSteps"] {
        let report = try tolerating(
          .corrupt, in: method == "unlistedDamage" ? store.unlistedDamage : store.unlistedDamageInSteps)
        try require(report?.isEmpty != true, "\(key.quoted) is gone, and neither an error nor \(method) tells of it")
      }
    }
  }

  /// Flips a bit in every occurrence of `fingerprint` in the folder's files. Returns whether it found any.
  private static func flipBit(of fingerprint: Data, in folder: String) throws -> Bool {
    var isFound = false
    for (path, status) in try FolderListing.files(holding: fingerprint, in: folder) {
      guard let file = try OpenFile.updating(folder + "/" + path) else { continue }
      for range in try file.read(status.size).ranges(of: fingerprint) {
        try file.write(Data(fingerprint.prefix(1).map { $0 ^ 1 }), at: range.lowerBound)
        isFound = true
      }
    }
    return isFound
  }
}
