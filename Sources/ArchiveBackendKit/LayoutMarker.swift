@_exported import ArchiveCore
@_exported import StoreSupport

/// A marker that a backend stores along with its first reserved record, so that no release misreads the store.
///
/// Reserved records hold ArchiveKit's own data, such as index entries and deadlines. A store without a marker has none.
/// A marker other than ``reservedRecords`` is taken to come from a later release.
public enum LayoutMarker {
  /// The marker's text for a store that has reserved records.
  ///
  /// Release 1.0, which does not know those records, refuses a store that has any marker.
  public static var reservedRecords: String { "1+records" }

  /// Checks a store's marker, and returns whether it says that the store has reserved records.
  ///
  /// - Parameters:
  ///   - mark: The stored marker in UTF-8, or nil if the store has none.
  ///   - location: A name for the store, such as its path, to use in the error's message.
  /// - Throws: A `tooNew` error if the marker is not ``reservedRecords``.
  public static func hasReservedRecords(_ mark: Data?, at location: @autoclosure () -> String) throws -> Bool {
    guard let mark else { return false }
    guard mark.elementsEqual(reservedRecords.utf8) else {
      throw ArchiveError(.tooNew, "\(location()) has a later layout", remedy: "Update ArchiveKit.")
    }
    return true
  }
}
