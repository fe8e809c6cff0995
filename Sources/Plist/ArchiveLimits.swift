/// Bounds on what is read, and on what is written so that it can be read again.
public struct ArchiveLimits: Hashable, Sendable {
  /// The largest archive in bytes, after inflation.
  public var maxSize: Int
  /// The deepest nesting of plist containers.
  public var maxDepth: Int
  /// The deepest nesting of values that are coded recursively: structs, enums, `Codable` and hand-written classes.
  public var maxObjectDepth: Int
  /// How many values shared references may expand to, on top of one value per byte of input.
  public var maxExpansion: Int

  /// Creates limits. The defaults are well above what ordinary archives need.
  public init(maxSize: Int = 256 << 20, maxDepth: Int = 512, maxObjectDepth: Int = 2000, maxExpansion: Int = 500_000) {
    self.maxSize = maxSize
    self.maxDepth = maxDepth
    self.maxObjectDepth = maxObjectDepth
    self.maxExpansion = maxExpansion
  }

  /// Throws a `limit` error if `size` bytes are more than ``maxSize``.
  @inlinable
  public func checkSize(_ size: Int) throws {
    if size > usableSize { throw sizeError }
  }

  /// Offsets and references are 32 bits wide in memory.
  @inlinable package var usableSize: Int { min(maxSize, Int(Int32.max)) }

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
