extension BinaryPlist {
  /// The first objects of a plist, all of them leaves, for recognising another that begins with the same.
  package struct Opening: ~Copyable {
    package let count: Int
    fileprivate var bytes = Buffer<UInt8>()
    /// The start of the offset table three times over: with entries of one byte, of two, and of four.
    fileprivate var tables = Buffer<UInt8>()
  }

  /// Whether the first objects are those of `opening`, in the same places.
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
  /// What was written so far, which must all be leaves.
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
