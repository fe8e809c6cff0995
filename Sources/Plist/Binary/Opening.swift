extension BinaryPlist {
  /// The first objects of a plist, all of them leaves, for recognising another that begins with the same.
  package struct Opening: Sendable {
    package let count: Int
    fileprivate let bytes: [UInt8]
    /// The start of the offset table, where its entries have one byte and where they have two.
    fileprivate let narrowTable: [UInt8]?
    fileprivate let wideTable: [UInt8]?
  }

  /// Whether the first objects are those of `opening`, in the same places. False for any plist of more than 64 KiB.
  package func begins(with opening: borrowing Opening) -> Bool {
    guard offsetWidth <= 2, opening.count <= objectCount, opening.bytes.count <= tableStart,
      let table = offsetWidth == 1 ? opening.narrowTable : opening.wideTable
    else { return false }
    return bytes.has(opening.bytes, at: 0) && bytes.has(table, at: tableStart)
  }
}

extension BinaryPlistWriter {
  /// What was written so far, which must all be leaves.
  package var opening: BinaryPlist.Opening {
    precondition(containers.count == 0)
    let places = (0..<offsets.count).map { offsets[$0] }
    return BinaryPlist.Opening(
      count: places.count, bytes: Array(output.view.buffer),
      narrowTable: output.count <= 0xFF ? places.map { UInt8($0) } : nil,
      wideTable: output.count <= 0xFFFF ? places.flatMap { [UInt8($0 >> 8), UInt8($0 & 0xFF)] } : nil)
  }
}
