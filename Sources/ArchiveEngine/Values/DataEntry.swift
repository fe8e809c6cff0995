import KeyedArchive
import StoreSupport

/// The bytes of a `<data>` entry of a defaults domain, once they have been copied to a store of another kind.
///
/// In a domain, such an entry is a `Data` preference and the result of `loadData` at once. To stay both elsewhere, it is
/// wrapped in a plist whose checksum has a tag of its own, and reads take the wrapper off again.
package enum DataEntry {
  static func wrap(_ bytes: Data) throws -> Data {
    var wrapped = try PlistValue.data(bytes).encoded(as: .binary, limits: ArchiveLimits(maxSize: .max))
    Checksum.add(to: &wrapped, tag: .wrappedBytes)
    return wrapped
  }

  /// Nil unless `stored` is a sound wrapper.
  @inline(__always)
  package static func unwrap(_ stored: Data) -> Data? {
    // Nearly every value fails this first test, which reads one byte.
    guard ByteView.lending(stored, to: Checksum.tag(in:)) == .wrappedBytes else { return nil }
    return contents(of: stored)
  }

  /// Whether some bytes are a keyed archive of anything but `Data`. Such an entry needs no wrapper: a `Data` preference
  /// that finds it can only mean the archive itself.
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
