import ArchiveBackendKit

/// A bounds-checked parser for one page of `data.mdb`, which may be damaged.
///
/// LMDB itself follows a page's offsets through its map without checking them, so a damaged page can crash the process.
/// LMDB does not document the layout, but it is fixed for data version 1, which each ``Header`` states. The offsets
/// here are those of a 64-bit build.
struct Page {
  /// One entry of a branch or leaf page. `key` and `end` are offsets in that page.
  struct Node {
    let key: Range<Int>
    /// The number of a branch's child page, or of the first overflow page of a large value. Nil for an inline value.
    let page: Int?
    let valueSize: Int
    let end: Int
  }

  let bytes: [UInt8]

  var number: Int { word(Int64.self, at: 0) }
  /// The page's type flags, without the bits that only mean something in memory.
  private var flags: Int { word(UInt16.self, at: 10) & 0x3FEF }
  var isBranch: Bool { flags == 1 }
  var isLeaf: Bool { flags == 2 }
  /// The number of pages that a large value takes, or nil if this is not the first overflow page of one.
  var overflowCount: Int? { flags == 4 ? word(UInt32.self, at: 12) : nil }

  /// The nodes that pass the checks, and whether all of the page's nodes did.
  ///
  /// LMDB packs nodes without gaps, so a sound node ends where another starts, or at the end of the page.
  func nodes() -> (nodes: [Node], isComplete: Bool) {
    let lower = word(UInt16.self, at: 12)
    let upper = word(UInt16.self, at: 14)
    let isOrderly = lower > 16 && lower.isMultiple(of: 2) && lower <= upper && upper <= bytes.count
    let offsets = stride(from: 16, to: min(lower, upper, bytes.count), by: 2).map { word(UInt16.self, at: $0) }
    let starts = Set(offsets)
    let nodes = offsets.compactMap(node).filter {
      $0.end == bytes.count || $0.end < bytes.count && starts.contains($0.end)
    }
    return (nodes, isOrderly && nodes.count == offsets.count && starts.count == offsets.count && starts.min() == upper)
  }

  private func node(at offset: Int) -> Node? {
    let low = word(UInt32.self, at: offset)
    let high = word(UInt16.self, at: offset + 4)
    let keyEnd = offset + 8 + word(UInt16.self, at: offset + 6)
    guard offset >= 16, offset.isMultiple(of: 2), keyEnd - offset - 8 <= 511, isBranch || high <= 2 else { return nil }
    let isLarge = !isBranch && high == 1
    let end = keyEnd + (isBranch ? 0 : isLarge ? 8 : low)
    return Node(
      key: offset + 8..<keyEnd, page: isBranch ? low | high << 32 : isLarge ? word(Int64.self, at: keyEnd) : nil,
      valueSize: low, end: end + end % 2)
  }

  /// The integer at `offset`, or zero if it would reach beyond the page.
  func word<Word: FixedWidthInteger & BitwiseCopyable>(_ type: Word.Type, at offset: Int) -> Int {
    bytes.withUnsafeBytes {
      offset + Word.bitWidth / 8 <= $0.count ? Int(clamping: $0.loadUnaligned(fromByteOffset: offset, as: type)) : 0
    }
  }
}

/// One of LMDB's two meta pages at the start of `data.mdb`, each of which describes a commit and the roots of its
/// trees.
struct Header {
  struct Tree {
    /// The number of the root page, or nil if the tree is empty.
    let root: Int?
    let depth: Int
    let entryCount: Int
  }

  let commit: Int
  let pageSize: Int
  let lastPage: Int
  let freePages: Tree
  let data: Tree
  /// Whether the database has flags for a custom key order or for duplicates, which means that another program made it.
  let isForeign: Bool

  /// The file's sound headers, the latest commit first. The second page is looked for at every possible page size.
  static func all(in file: borrowing OpenFile) throws -> [Header] {
    var headers: [Header] = []
    for (number, offset) in [(0, 0)] + (9...16).map({ (1, 1 << $0) }) {
      guard let header = Header(Page(bytes: Array(try file.read(152, at: offset))), number: number),
        number == 0 || header.pageSize == offset
      else { continue }
      headers.append(header)
    }
    // Trust the second header's page size over the first's, since its offset in the file confirms it.
    if let size = headers.last?.pageSize { headers.removeAll { $0.pageSize != size } }
    return headers.sorted { $0.commit > $1.commit }
  }

  /// Whether a data file was never fully set up: it is empty, or has only the first of its two meta pages.
  ///
  /// LMDB writes both pages in one call, but a kill can still come between them.
  static func areMissing(from file: borrowing OpenFile) throws -> Bool {
    let size = try file.status().size
    guard size > 0 else { return true }
    guard size <= 65_536, let header = try all(in: file).first else { return false }
    return header.commit == 0 && size == header.pageSize
  }

  private init?(_ page: Page, number: Int) {
    func tree(at offset: Int) -> Tree {
      let root = page.word(Int64.self, at: offset + 40)
      return Tree(
        root: root == -1 ? nil : root, depth: page.word(UInt16.self, at: offset + 6),
        entryCount: page.word(Int64.self, at: offset + 32))
    }
    commit = page.word(Int64.self, at: 144)
    lastPage = page.word(Int64.self, at: 136)
    pageSize = page.word(UInt32.self, at: 40)
    freePages = tree(at: 40)
    data = tree(at: 88)
    isForeign = page.word(UInt16.self, at: 92) != 0
    guard MemoryLayout<Int>.size == 8, page.word(UInt16.self, at: 10) & 8 == 8,
      page.word(UInt64.self, at: 16) == 0x1_BEEF_C0DE,
      pageSize.nonzeroBitCount == 1, (512...65_536).contains(pageSize), (1..<1 << 40).contains(lastPage),
      commit == 0 || commit > 0 && commit % 2 == number
    else { return nil }
  }
}
