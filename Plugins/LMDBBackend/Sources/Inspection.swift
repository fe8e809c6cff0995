import ArchiveBackendKit

/// Checks all pages of one commit for damage that would crash LMDB or hide keys from it.
///
/// It uses ordinary file reads instead of LMDB's map. The caller must hold a read transaction meanwhile, which keeps
/// writers from reusing the pages.
struct Inspection: ~Copyable {
  /// Receives an entry's stored key, and the range of the file that holds its value.
  typealias Visit = (_ key: ArraySlice<UInt8>, _ value: Range<Int>) throws -> Void

  private enum Use: UInt8 { case unseen, free, seen }
  private typealias Bounds = (lower: ArraySlice<UInt8>?, upper: ArraySlice<UInt8>?)

  private(set) var problems: [String] = []
  private let file: OpenFile
  private let header: Header
  private var uses: [Use]
  private var entryCount = 0

  init(_ path: String, header: Header) throws {
    let file = try OpenFile(existing: path)
    uses = Array(repeating: .unseen, count: min(try file.status().size / header.pageSize, header.lastPage + 1))
    self.file = file
    self.header = header
  }

  /// Checks the commit, and collects what is wrong in `problems`.
  ///
  /// `visit` gets each entry that looks sound, and then the entries of leaves that the damage has cut off from the
  /// tree.
  mutating func run(_ visit: Visit) throws {
    var lists: [Range<Int>] = []
    try walk(header.freePages, isOrdered: false) { lists.append($1) }
    for list in lists { try markFree(Page(bytes: Array(file.read(list.count, at: list.lowerBound)))) }
    let knowsFreePages = problems.isEmpty
    try walk(header.data, isOrdered: true, visit)
    // Look for cut-off leaves only if the free list is intact. Otherwise an unreachable leaf could be an old version.
    guard knowsFreePages, !problems.isEmpty else { return }
    for number in uses.indices.dropFirst(2) where uses[number] == .unseen {
      guard case let page = try read(number), page.number == number, page.isLeaf, page.nodes().isComplete else {
        continue
      }
      try walk(number, depth: 1, within: (nil, nil), visit)
    }
  }

  private mutating func walk(_ tree: Header.Tree, isOrdered: Bool, _ visit: Visit) throws {
    let known = problems.count
    entryCount = 0
    if let root = tree.root { try walk(root, depth: min(tree.depth, 32), within: isOrdered ? (nil, nil) : nil, visit) }
    guard entryCount != tree.entryCount, isOrdered || problems.count == known else { return }
    problems.append(
      "only \(entryCount) of \(tree.entryCount) \(isOrdered ? "entries" : "lists of free pages") can be reached")
  }

  private mutating func walk(_ number: Int, depth: Int, within bounds: Bounds?, _ visit: Visit) throws {
    guard depth > -32 else { return }
    let isClaimed = claim(number, count: 1)
    guard isClaimed else { return }
    let page = try read(number)
    var (nodes, isSound) = page.nodes()
    isSound =
      isSound && page.number == number
      && (depth > 1 ? page.isBranch && nodes.count > (bounds == nil ? 0 : 1) : depth == 1 && page.isLeaf)
    // LMDB ignores the first key of a branch page, so the check of the keys' order leaves it out.
    let keys = nodes.map { page.bytes[$0.key] }
    if let bounds, case let run = keys.dropFirst(page.isBranch ? 1 : 0) {
      let isInside =
        run.first.map { bounds.lower.map($0.lexicographicallyPrecedes) != true } != false
        && run.last.map { bounds.upper.map($0.lexicographicallyPrecedes) != false } != false
      isSound = isSound && isInside && zip(run, run.dropFirst()).allSatisfy { $0.lexicographicallyPrecedes($1) }
    }
    if !isSound { problems.append("page \(number) is damaged") }
    for (index, node) in nodes.enumerated() {
      if page.isBranch, let child = node.page {
        let inner = bounds.map {
          (index == 0 ? $0.lower : keys[index], index + 1 < keys.count ? keys[index + 1] : $0.upper)
        }
        try walk(child, depth: depth - 1, within: isSound ? inner : inner.map { _ in (nil, nil) }, visit)
      } else if let start = try node.page == nil ? number * header.pageSize + node.key.upperBound : start(ofLarge: node)
      {
        entryCount += 1
        try visit(keys[index], start..<start + node.valueSize)
      }
    }
  }

  /// The file offset of a large value, or nil if its overflow pages are damaged.
  private mutating func start(ofLarge node: Page.Node) throws -> Int? {
    guard let number = node.page else { return nil }
    let isClaimed = claim(number, count: 1)
    guard isClaimed else { return nil }
    let page = Page(bytes: Array(try file.read(16, at: number * header.pageSize)))
    guard page.number == number, let count = page.overflowCount, count * header.pageSize >= 16 + node.valueSize else {
      problems.append("page \(number) is damaged")
      return nil
    }
    let areAllClaimed = count == 1 || claim(number + 1, count: count - 1)
    return areAllClaimed ? number * header.pageSize + 16 : nil
  }

  private mutating func markFree(_ list: Page) {
    let count = list.word(Int64.self, at: 0)
    guard (0..<list.bytes.count / 8).contains(count) else {
      problems.append("a list of free pages is damaged")
      return
    }
    for number in (0..<count).map({ list.word(Int64.self, at: 8 + 8 * $0) }) {
      // The file can end before pages that were freed without ever being written.
      guard number >= 2, number <= header.lastPage, number >= uses.count || uses[number] == .unseen else {
        problems.append("a list of free pages is damaged")
        return
      }
      if number < uses.count { uses[number] = .free }
    }
  }

  /// Marks `count` pages as seen. If any is out of range, free or already seen, records a problem and returns false.
  private mutating func claim(_ number: Int, count: Int) -> Bool {
    guard number >= 2, number <= uses.count - count else {
      problems.append("the file is truncated, or a page leads beyond it")
      return false
    }
    guard uses[number..<number + count].allSatisfy({ $0 == .unseen }) else {
      problems.append("page \(number) has two uses")
      return false
    }
    for index in number..<number + count { uses[index] = .seen }
    return true
  }

  private func read(_ number: Int) throws -> Page {
    Page(bytes: Array(try file.read(header.pageSize, at: number * header.pageSize)))
  }
}

/// Throws `corrupt` if the file lacks a page that is in use. LMDB would touch it through its map, and die of SIGBUS.
///
/// A sound file can also end before its last page, if the pages at the end are free. So a short file is inspected in
/// full.
func checkNotTruncated(_ path: String) throws {
  let file = try OpenFile(existing: path)
  guard let header = try Header.all(in: file).first, try header.lastPage >= file.status().size / header.pageSize else {
    return
  }
  var inspection = try Inspection(path, header: header)
  try inspection.run { _, _ in }
  guard !inspection.problems.isEmpty else { return }
  throw ArchiveError(.corrupt, "\(path) is truncated", remedy: Salvage.remedy)
}
