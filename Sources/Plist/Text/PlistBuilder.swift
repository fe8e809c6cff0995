/// Receives the values that an XML or OpenStep reader parses, and builds a tree or a binary plist from them.
///
/// A builder is a stack. The reader pushes values, and closing a container replaces the topmost values with that
/// container. So the readers need no recursion.
protocol PlistBuilder: ~Copyable {
  /// The builder's handle for a value that has been pushed.
  associatedtype Value

  associatedtype Result

  /// The number of values on the stack, which are not yet part of a container.
  var count: Int { get }
  var last: Value { get }

  mutating func push(leaf: consuming PlistValue)
  mutating func push(again value: Value)
  mutating func closeArray(from start: Int)
  /// Replaces the alternating keys and values from `start` on with a dictionary. Of two equal keys the last one wins.
  ///
  /// If `mayBeUID` is true, a dictionary whose only entry is an integer under `CF$UID` becomes a UID, as XML spells it.
  mutating func closeDictionary(from start: Int, mayBeUID: Bool)

  /// Returns the result. Call it when the root is the only value on the stack.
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
