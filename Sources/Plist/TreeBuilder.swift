/// Assembles containers from the values pushed so far, which lets the text readers work without recursion.
struct TreeBuilder: ~Copyable {
  var values = Buffer<PlistValue>()
  /// The keys of an earlier dictionary of each size, to share with the next one that has the same.
  private var recentKeys = Buffer<[PlistValue]>(repeating: [], count: 32)

  mutating func closeArray(from start: Int) -> [PlistValue] {
    values.takeSuffix(from: start)
  }

  /// The values from `start` on are keys and values in turn. Of two equal keys the last one wins.
  mutating func closeDictionary(from start: Int) -> PlistDictionary {
    let count = (values.count - start) / 2
    defer { values.truncate(to: start) }
    let own = [PlistValue](count: count) { exchange(&values[start + 2 * $0 + 1], with: .null) }
    let recent = recentKeys[count % 32]
    if recent.count == count, recent.indices.allSatisfy({ recent[$0] == values[start + 2 * $0] }) {
      return PlistDictionary(distinctKeys: recent, values: own)
    }
    let dictionary = PlistDictionary(
      keys: Array(count: count) { values[start + 2 * $0] }, values: own, firstWins: false)
    recentKeys[count % 32] = dictionary.keys
    return dictionary
  }
}
