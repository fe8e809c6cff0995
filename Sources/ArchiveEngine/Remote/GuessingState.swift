/// What a plan reads on a remote store: what its call has seen, and for other records the likeliest content.
///
/// All of it becomes the commit's conditions. If a guess is wrong, the refusal brings the right value back. That is one
/// round trip, as a read would have been.
struct GuessingState: StateView {
  let stored: any StoreSnapshot
  let memory: CallMemory
  /// False for a plan that works on existing records, or whose batch is too large to be sent twice.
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

  /// The outer nil means that the key has to be read.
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
