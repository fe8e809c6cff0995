extension BinaryPlist {
  /// A copy of the first objects of a plist, none of them a container, used to recognise another plist that starts the
  /// same way.
  package struct Opening: ~Copyable {
    package let count: Int
    fileprivate var bytes = Buffer<UInt8>()
    /// The offset table entries of these objects in three widths, one after the other: one byte, two bytes and four.
    fileprivate var tables = Buffer<UInt8>()
  }

  /// Whether this plist's first objects are those of `opening`, at the same offsets.
  package func begins(with opening: borrowing Opening) -> Bool {
    guard offsetWidth <= 4, offsetWidth != 3, opening.count <= objectCount, opening.bytes.count <= tableStart,
      Int64(opening.bytes.count) <= 1 << (8 * offsetWidth)
    else { return false }
    let table = opening.tables.view.slice(opening.count * (offsetWidth - 1), count: opening.count * offsetWidth)
    return bytes.slice(0, count: opening.bytes.count).equals(opening.bytes.view)
      && bytes.slice(tableStart, count: table.count).equals(table)
  }
}

extension BinaryPlistWriter {
  /// A copy of the objects written so far, none of which may be a container.
  package var opening: BinaryPlist.Opening {
    precondition(containers.count == 0)
    var opening = BinaryPlist.Opening(count: offsets.count)
    opening.bytes.append(output.view)
    for width in [1, 2, 4] {
      for object in 0..<offsets.count { opening.tables.appendBigEndian(UInt64(offsets[object]), width: width) }
    }
    return opening
  }
}
