/// Builds the `PlistValue` tree of a text plist.
struct TreeBuilder: ~Copyable, PlistBuilder {
  private var values = Buffer<PlistValue>()
  /// The keys of recent dictionaries, indexed by their number of entries modulo 32. A dictionary with the same keys
  /// shares that array.
  private var recentKeys = Buffer<[PlistValue]>(repeating: [], count: 32)

  var count: Int { values.count }
  var last: PlistValue { values[values.count - 1] }

  @inline(__always)
  mutating func push(leaf: consuming PlistValue) { values.append(leaf) }

  mutating func push(again value: PlistValue) { values.append(value) }

  mutating func closeArray(from start: Int) {
    let members = values.takeSuffix(from: start)
    values.append(.array(members))
  }

  mutating func closeDictionary(from start: Int, mayBeUID: Bool) {
    let dictionary = takeDictionary(from: start)
    let uid = mayBeUID ? dictionary.valueAsXMLUID : nil
    values.append(uid.map(PlistValue.uid) ?? .dictionary(dictionary))
  }

  func finish() -> PlistValue { last }

  private mutating func takeDictionary(from start: Int) -> PlistDictionary {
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
