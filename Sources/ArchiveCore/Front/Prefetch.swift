/// Reads listed keys in groups, which grow for as long as the values are small and sound.
struct Prefetch: Sendable {
  private var size = 1
  private var largest = 1

  /// The values of the first few keys. An error is about the very first.
  mutating func values(of keys: ArraySlice<String>, read: ([String]) throws -> [StoredValue?]) throws -> [StoredValue?]
  {
    do {
      let values = try read(Array(keys.prefix(size)))
      largest = values.reduce(largest - largest / 8) { max($0, $1?.data.count ?? 0) }
      size = max(1, min(size * 2, 1000, (4 << 20) / largest))
      return values
    } catch is ArchiveError where min(size, keys.count) > 1 {
      size = 1
      return try values(of: keys, read: read)
    }
  }

  mutating func shrink() { size = 1 }
}
