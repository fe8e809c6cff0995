/// The snapshot that a commit's plan closure reads on a remote store. It answers from the `CallMemory` and the
/// `HandleMemory`, and guesses that other reserved records under `ReservedKey.packedPrefix` are absent.
///
/// Every answer becomes a condition of the commit. If a guess is wrong, the refusal returns the right value. That costs
/// one round trip, just as reading it would have.
struct GuessingState: StateView {
  let stored: any StoreSnapshot
  let memory: CallMemory
  /// Whether guessing is allowed. It is false for a commit that works on existing reserved records, or whose batch is
  /// too large to send twice.
  let mayGuess: Bool

  func read(_ key: String) throws -> StoredValue? { try read([key])[0] }

  func read(_ keys: [String]) throws -> [StoredValue?] {
    let known = keys.map(knownValue)
    let unknownKeys = zip(keys, known).filter { $1 == nil }.map(\.0)
    var fetched = try unknownKeys.isEmpty ? [] : stored.read(unknownKeys)[...]
    return zip(keys, known).map { key, known in
      if let known { return known }
      let value = fetched.popFirst() ?? nil
      memory.note(value, forKey: key)
      return value
    }
  }

  func contains(_ key: String) throws -> Bool { try stored.contains(key) }
  func keys(in scan: KeyScan) throws -> [String] { try stored.keys(in: scan) }
  func count(in scan: KeyScan) throws -> Int { try stored.count(in: scan) }
  func scan(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws { try stored.scan(scan, visit: visit) }
  func listHiddenKeys(in scan: KeyScan) -> [String]? { [] }

  /// Returns the remembered or guessed value of a key. The outer optional is nil if the key has to be read.
  private func knownValue(of key: String) -> StoredValue?? {
    if let seen = memory.values[key] { return seen }
    guard mayGuess, memory.mayGuess else { return nil }
    if let record = memory.handle[record: key] { return record }
    guard ReservedKey.isPacked(key) else { return nil }
    guard key.startsWithBytes(of: Summary.family.prefix),
      let load = memory.handle.takeLoad(ofKey: Summary.family.key(of: key))
    else { return .some(nil) }
    memory.note(load.summary, forKey: key)
    return load.summary
  }
}
