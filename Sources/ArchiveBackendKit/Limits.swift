extension ArchiveLimits {
  /// The limits for what is stored under a key. A user's size limit is not meant for reserved records.
  @inlinable
  public func forKey(_ key: String) -> ArchiveLimits { ReservedKey.contains(key) ? ArchiveLimits(maxSize: .max) : self }

  /// The error for a value that was not read because it is too large.
  public func sizeError(forKey key: String) -> ArchiveError {
    var error = sizeError
    error.key = key
    return error
  }
}
