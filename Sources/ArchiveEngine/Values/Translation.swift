import KeyedArchive

// A defaults domain holds a preference as a native plist value, while any other store holds the bytes of a plist. A
// copy between the two kinds converts it, so that it reads as before, and so that `UserDefaults` can read it in the
// domain.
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

  /// Whether `stored` is the value that applying this change would leave. A domain encodes a native value afresh for
  /// each read, so native values are compared as plists and not as bytes.
  func gives(_ stored: StoredValue?) -> Bool {
    guard let data, let stored, data != stored.data else { return data == stored?.data }
    guard isNative || stored.isNative, let plist = try? PlistValue(data: data) else { return false }
    return plist == (try? PlistValue(data: stored.data))
  }

  /// Returns the plist in `data` if `set` wrote it as a preference. Nil for an archive, and for another program's
  /// plist, whose exact bytes may matter.
  private static func preference(in data: Data) -> PlistValue? {
    guard data.claimsToBePlist, (try? StoredArchive.check(data)) == false, let plist = try? PlistValue(data: data)
    else { return nil }
    if Checksum.tag(of: data) != nil { return plist }
    // XML has no checksum, nor has what earlier releases wrote. Such a plist is ours if encoding it again gives the
    // same bytes.
    let format: ArchiveFormat = DataFormat(detecting: data) == .binary ? .binary : .xml
    return (try? plist.encoded(as: format)) == data ? plist : nil
  }
}
