/// Takes what a text reader finds. Containers are made of the values pushed last, so the readers need no recursion.
protocol PlistBuilder: ~Copyable {
  /// How the builder names a value that it has.
  associatedtype Value

  associatedtype Result

  /// How many values are pushed and not yet part of a container.
  var count: Int { get }
  var last: Value { get }

  mutating func push(leaf: consuming PlistValue)
  mutating func push(again value: Value)
  mutating func closeArray(from start: Int)
  /// The values from `start` on are keys and values in turn. Of two equal keys the last one wins.
  ///
  /// With `mayBeUID`, a dictionary in XML's spelling of a UID becomes that UID.
  mutating func closeDictionary(from start: Int, mayBeUID: Bool)

  /// Call it when only the root is left.
  mutating func finish() throws -> Result
}

/// Reads an XML or OpenStep property list.
func readText<Builder: PlistBuilder & ~Copyable>(
  _ bytes: ByteView, as format: DataFormat, limits: ArchiveLimits, with makeBuilder: () -> Builder
) throws -> Builder.Result {
  switch format {
  case .xml:
    try TextEncoding.withUTF8(bytes) { try XMLPlistReader<Builder>.read($0, into: makeBuilder(), limits: limits) }
  case .openStep:
    try TextEncoding.withUTF8(bytes) { try OpenStepReader<Builder>.read($0, into: makeBuilder(), limits: limits) }
  default: throw format.notAPlistError
  }
}
