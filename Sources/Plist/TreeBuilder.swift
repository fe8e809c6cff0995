/// Assembles containers from the values pushed so far, which lets the readers work without recursion.
struct TreeBuilder: ~Copyable {
  var values = Buffer<PlistValue>()

  mutating func closeArray(from start: Int) -> [PlistValue] {
    values.takeSuffix(from: start)
  }

  /// The values from `start` on are keys and values in turn.
  mutating func closeDictionary(from start: Int, firstWins: Bool) -> PlistDictionary {
    PlistDictionary(values.takeEntries(from: start), firstWins: firstWins)
  }
}
