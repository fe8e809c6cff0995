import StoreSupport

/// Flips a bit of a stored value, and checks that the store loses nothing in silence.
enum DamageCheck {
  static func run(_ trial: Trial) throws {
    let (site, folder) = try trial.newSiteWithFolder()
    // Each is written by itself, so that a log has sound entries behind the damaged one.
    let values = ["before", "damaged", "after", "last"].enumerated().map {
      (key: $1, data: Data(noise: 600, seed: UInt64($0)))
    }
    trial.note("set \(values.map(\.key).quoted) one after the other, and close the store")
    let writer = try trial.open(site)
    for (key, data) in values { try writer.set(key, data) }
    try writer.close()

    let stored = try keysWithBytes(of: values, in: folder)
    let fingerprint = values[1].data[300..<316]
    guard try flipBit(of: fingerprint, in: folder) else {
      throw NotChecked("the suite cannot find a value's bytes in the files")
    }
    trial.note("flip one bit of the value of \"damaged\" in the store's file")
    for step in ["open the store, read it, and try to write", "open it once more and read it"] {
      trial.note(step)
      // To refuse the whole store is no silent loss.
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

  /// The keys of which a part, other than the damaged one, can be found in the files.
  private static func keysWithBytes(of values: [(key: String, data: Data)], in folder: String) throws -> [String] {
    try values.filter { try !FolderListing.files(holding: $0.data[100..<116], in: folder).isEmpty }.map(\.key)
  }

  private static func checkNothingIsMissingUnreported(of values: [(key: String, data: Data)], in store: WatchedStore)
    throws
  {
    let listed = try tolerating(.corrupt) { try store.keys(in: KeyRange()) }
    for (key, data) in values {
      let found = try tolerating(.corrupt) { try store.read(key) }
      // Archives notices altered bytes by their checksum.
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

  /// Damages each copy of some bytes. False if there is none.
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
