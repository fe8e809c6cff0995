/// Bounds on the size and depth of archives, which keep damaged or hostile data from exhausting memory or time.
///
/// They apply to reading, and also to writing, so that what is written can be read again. Exceeding one throws an
/// ``ArchiveError`` of the kind `limit`.
public struct ArchiveLimits: Hashable, Sendable {
  /// The largest size of an archive in bytes, after decompression. Values above `Int32.max` count as `Int32.max`.
  public var maxSize: Int
  /// The deepest nesting of a property list's arrays, sets and dictionaries.
  public var maxDepth: Int
  /// The deepest nesting of values that are coded recursively: structs, enums, `Codable` and hand-written classes.
  public var maxObjectDepth: Int
  /// The number of values that shared references may expand to, in addition to an allowance that grows with the input.
  ///
  /// A small file can describe a huge value by referring to the same parts many times. This bounds the work of reading
  /// such a file.
  public var maxExpansion: Int

  /// Creates limits. The defaults are well above what ordinary archives need.
  public init(maxSize: Int = 256 << 20, maxDepth: Int = 512, maxObjectDepth: Int = 2000, maxExpansion: Int = 500_000) {
    self.maxSize = maxSize
    self.maxDepth = maxDepth
    self.maxObjectDepth = maxObjectDepth
    self.maxExpansion = maxExpansion
  }

  /// Checks that a number of bytes is within ``maxSize``.
  ///
  /// - Throws: An ``ArchiveError`` of the kind `limit` if `size` is too large.
  @inlinable
  public func checkSize(_ size: Int) throws {
    if size > usableSize { throw sizeError }
  }

  /// `maxSize`, capped at `Int32.max` because offsets and references are 32 bits wide in memory.
  @inlinable package var usableSize: Int { min(maxSize, Int(Int32.max)) }

  /// The number of values that a reader may produce from `size` bytes of input.
  @inlinable
  package func valueBudget(forSize size: Int) -> Int { min(maxExpansion, Int.max / 4) + size }

  @usableFromInline package var sizeError: ArchiveError {
    ArchiveError(
      .limit, "the data is larger than \(usableSize) bytes", remedy: Self.raise("maxSize, or a store's max_size"))
  }

  package var expansionError: ArchiveError {
    ArchiveError(.limit, "shared references expand to too many values", remedy: Self.raise("maxExpansion"))
  }

  package var objectDepthError: ArchiveError {
    ArchiveError(.limit, "values nest deeper than \(maxObjectDepth) levels", remedy: Self.raise("maxObjectDepth"))
  }

  package func depthError(at place: String) -> ArchiveError {
    ArchiveError(.limit, "containers nest deeper than \(maxDepth) levels \(place)", remedy: Self.raise("maxDepth"))
  }

  private static func raise(_ name: String) -> String { "If the data is trusted, raise ArchiveLimits.\(name)." }
}
