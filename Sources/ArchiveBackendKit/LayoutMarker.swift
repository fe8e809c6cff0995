@_exported import ArchiveCore
@_exported import StoreSupport

/// The mark that a store carries once it has reserved records. Any other mark is that of a later release.
public enum LayoutMarker {
  /// The text to store. The first release refuses a store with any mark, instead of misreading it.
  public static var reservedRecords: String { "1+records" }

  /// Whether a store with this mark, or none, has reserved records. Throws `tooNew` for a mark that is unknown.
  public static func hasReservedRecords(_ mark: Data?, at location: @autoclosure () -> String) throws -> Bool {
    guard let mark else { return false }
    guard mark.elementsEqual(reservedRecords.utf8) else {
      throw ArchiveError(.tooNew, "\(location()) has a later layout", remedy: "Update ArchiveKit.")
    }
    return true
  }
}
