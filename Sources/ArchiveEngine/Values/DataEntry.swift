import KeyedArchive
import StoreSupport

/// Wraps the bytes of a defaults domain's `<data>` entry when they are copied to another kind of store.
///
/// In a domain, such an entry serves both as a `Data` preference and as the result of `loadData`. To keep both working
/// elsewhere, the bytes are wrapped in a plist whose checksum has its own tag, and reads unwrap them again.
package enum DataEntry {
  static func wrap(_ bytes: Data) throws -> Data {
    var wrapped = try PlistValue.data(bytes).encoded(as: .binary, limits: ArchiveLimits(maxSize: .max))
    Checksum.add(to: &wrapped, tag: .wrappedBytes)
    return wrapped
  }

  /// Returns the wrapped bytes, or nil unless `stored` is an intact wrapper.
  @inline(__always)
  package static func unwrap(_ stored: Data) -> Data? {
    // Rule out nearly every value cheaply, by reading the one byte of the tag.
    guard ByteView.lending(stored, to: Checksum.tag(in:)) == .wrappedBytes else { return nil }
    return contents(of: stored)
  }

  /// Whether `bytes` are a keyed archive of anything but `Data`. Such an entry needs no wrapper, because a `Data`
  /// preference that finds it can only mean the archive's own bytes.
  package static func isArchiveOfOtherType(_ bytes: Data) -> Bool {
    guard bytes.claimsToBePlist, (try? StoredArchive.check(bytes)) == true else { return false }
    if case .success = Result(catching: { try Unarchiver().decode(Data?.self, from: bytes) }) { return false }
    return true
  }

  private static func contents(of stored: Data) -> Data? {
    guard Checksum.tag(of: stored) == .wrappedBytes,
      case .data(let bytes)? = try? PlistValue(data: stored, limits: ArchiveLimits(maxSize: .max))
    else { return nil }
    return bytes
  }
}
