extension ArchiveLimits {
  /// Returns the limits that apply to the value stored under a key.
  ///
  /// A user's key gets these limits. A reserved record, such as an index entry, gets the default limits with the
  /// largest possible size, since the user's size limit is meant only for the user's own values.
  @inlinable
  public func forKey(_ key: String) -> ArchiveLimits { ReservedKey.contains(key) ? ArchiveLimits(maxSize: .max) : self }

  /// Returns the `limit` error to throw when the value stored under a key is too large to read.
  public func sizeError(forKey key: String) -> ArchiveError {
    var error = sizeError
    error.key = key
    return error
  }
}
