import KeyedArchive

// A domain holds a preference as a plist value of its own, and any other store as the bytes of a plist. A copy between
// the two translates, so that each preference reads as before, and `UserDefaults` can read it in the domain.
extension StoreBatch.Change {
  init(copying entry: StoredEntry, from source: StoreCapabilities, to destination: StoreCapabilities) throws {
    var data = entry.value.data
    var isNative = entry.value.isNative
    switch (source.contains(.nativeValues), destination.contains(.nativeValues)) {
    case (true, false) where isNative:
      Checksum.add(to: &data)
      isNative = false
    case (true, false) where Checksum.tag(of: data) == nil && !DataEntry.isArchiveOfOtherType(data):
      data = try DataEntry.wrap(data)
    case (false, true):
      if let bytes = DataEntry.unwrap(data) {
        data = bytes
      } else if let plist = Self.preference(in: data) {
        if case .data(let bytes) = plist { data = bytes } else { isNative = true }
      }
    default: break
    }
    self.init(key: entry.key, data: data)
    self.isNative = isNative
  }

  /// Whether a store that holds `stored` has this change. A domain encodes a plist value anew for each read.
  func gives(_ stored: StoredValue?) -> Bool {
    guard let data, let stored, data != stored.data else { return data == stored?.data }
    guard isNative || stored.isNative, let plist = try? PlistValue(data: data) else { return false }
    return plist == (try? PlistValue(data: stored.data))
  }

  /// The plain plist that `set` wrote. Nil for an archive, and for a file whose very bytes may matter to someone.
  private static func preference(in data: Data) -> PlistValue? {
    guard data.claimsToBePlist, (try? StoredArchive.check(data)) == false, let plist = try? PlistValue(data: data)
    else { return nil }
    if Checksum.tag(of: data) != nil { return plist }
    // XML has no checksum, and neither has what earlier releases wrote.
    let format: ArchiveFormat = DataFormat(detecting: data) == .binary ? .binary : .xml
    return (try? plist.encoded(as: format)) == data ? plist : nil
  }
}
