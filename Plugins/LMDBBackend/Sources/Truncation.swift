import ArchiveBackendKit

/// Throws if the data file lacks a page that is in use: LMDB would touch it through its map, and die of SIGBUS.
///
/// A sound file can be short too, where its last pages were freed before they were written. So a short file's trees are
/// followed with plain reads. Call it inside a read transaction, which keeps writers from reusing those pages.
func checkNotTruncated(_ path: String, pageSize: Int) throws {
  let damage = ArchiveError(.corrupt, "\(path) is truncated", remedy: "Restore the store from a backup.")
  let file = try OpenFile(existing: path)
  func page(_ number: Int) throws -> Page {
    let bytes = try file.read(pageSize, at: number * pageSize)
    guard bytes.count == pageSize else { throw damage }
    return Page(bytes: bytes)
  }
  guard pageSize >= 512 else { throw damage }
  let (first, second) = try (page(0), page(1))
  let meta = first.commitNumber > second.commitNumber ? first : second
  let pageCount = try file.status().size / pageSize
  guard meta.lastPage >= pageCount else { return }
  var pending = meta.roots
  var visited = 0
  while let number = pending.popLast() {
    visited += 1
    guard (2..<pageCount).contains(number), visited <= pageCount else { throw damage }
    let (children, overflows) = try page(number).references()
    pending += children
    guard overflows.allSatisfy({ $0.start >= 2 && $0.start < pageCount - (15 + $0.size) / pageSize }) else {
      throw damage
    }
  }
}

/// With the offsets of a 64-bit build of LMDB.
private struct Page {
  let bytes: Data

  var commitNumber: Int { number(Int64.self, at: 144) }
  var lastPage: Int { number(Int64.self, at: 136) }
  /// Of the list of free pages and of the data. An empty tree has none.
  var roots: [Int] { [number(Int64.self, at: 80), number(Int64.self, at: 128)].filter { $0 != -1 } }

  func references() -> (children: [Int], overflows: [(start: Int, size: Int)]) {
    let nodes = stride(from: 16, to: number(UInt16.self, at: 12), by: 2).map { number(UInt16.self, at: $0) }
    let isBranch = number(UInt16.self, at: 10) & 1 == 1
    if isBranch { return (nodes.map { number(UInt32.self, at: $0) | number(UInt16.self, at: $0 + 4) << 32 }, []) }
    let large = nodes.filter { number(UInt16.self, at: $0 + 4) & 1 == 1 }
    return (
      [], large.map { (number(Int64.self, at: $0 + 8 + number(UInt16.self, at: $0 + 6)), number(UInt32.self, at: $0)) }
    )
  }

  /// Zero beyond the page.
  private func number<Word: FixedWidthInteger & BitwiseCopyable>(_ type: Word.Type, at offset: Int) -> Int {
    bytes.withUnsafeBytes { offset + Word.bitWidth / 8 <= $0.count ? Int(clamping: $0.loadUnaligned(fromByteOffset: offset, as: type)) : 0 }
  }
}
