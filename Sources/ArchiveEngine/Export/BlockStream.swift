import StoreSupport

/// The framing of an export: a signature, and then blocks that each start with their length. See docs/operations.md.
///
/// Each length and each block is followed by the CRC-32C of all lengths and blocks so far. So a length is checked
/// before it is used, and a lost, repeated or reordered block is detected like any other damage.
enum BlockStream {
  private static var name: String { "ArchiveKit export " }
  private static var signature: Data { Data((name + "1\n").utf8) }

  struct Writer {
    private let output: (Data) throws -> Void
    private var checksum: UInt32 = 0

    init(to output: @escaping (Data) throws -> Void) throws {
      self.output = output
      try output(signature)
    }

    mutating func write(_ block: Data) throws {
      guard let length = UInt32(exactly: block.count) else {
        throw ArchiveError(.limit, "a value is too large for an export")
      }
      for part in [Data(bigEndian: length), block] {
        checksum = CRC32C.checksum(of: part, after: checksum)
        try output(part + Data(bigEndian: checksum))
      }
    }
  }

  struct Reader {
    /// Returns up to the given number of bytes. An empty result means the end of the input.
    private let input: (Int) throws -> Data
    private let maxBlockSize: Int
    private var checksum: UInt32 = 0
    private var offset = 0

    init(from input: @escaping (Int) throws -> Data, maxBlockSize: Int) throws {
      self.input = input
      self.maxBlockSize = maxBlockSize
      let start = try read(upTo: signature.count)
      guard start != signature else { return }
      if start.isEmpty { throw ArchiveError(.corrupt, "the export is empty", remedy: "Export the store again.") }
      if signature.starts(with: start) { throw cutError }
      if start.starts(with: name.utf8), start.dropFirst(name.utf8.count).first != UInt8(ascii: "1") {
        throw ArchiveError(.tooNew, "the export has a later format", remedy: "Update ArchiveKit.")
      }
      let remedy =
        DataFormat(detecting: start) == .gzip
        ? "Pipe it through gunzip." : "Name a file that export wrote, with its bytes unchanged."
      throw ArchiveError(.corrupt, "the input is no export", remedy: remedy)
    }

    mutating func readBlock() throws -> Data {
      let length = Int(try readChecked(4).bigEndianNumber)
      guard length <= maxBlockSize else {
        throw ArchiveError(.limit, "the export has a block of \(length) bytes", remedy: "Raise the store's max_size.")
      }
      return try readChecked(length)
    }

    mutating func checkIsAtEnd() throws {
      guard try !read(upTo: 1).isEmpty else { return }
      throw ArchiveError(.corrupt, "other bytes follow the end of the export", remedy: "Import one export by itself.")
    }

    private mutating func readChecked(_ count: Int) throws -> Data {
      let start = offset
      let bytes = try read(upTo: count)
      let stored = try read(upTo: 4)
      guard stored.count == 4 else { throw cutError }
      checksum = CRC32C.checksum(of: bytes, after: checksum)
      guard stored.bigEndianNumber == checksum else {
        throw ArchiveError(
          .corrupt, "the export is damaged between its bytes \(start) and \(offset)", remedy: "Use another copy of it.")
      }
      return bytes
    }

    /// Reads in pieces of at most 1 MB, so that a false length cannot allocate more memory than the input really has.
    private mutating func read(upTo count: Int) throws -> Data {
      var bytes = Data()
      while bytes.count < count, case let more = try input(min(count - bytes.count, 1 << 20)), !more.isEmpty {
        bytes += more
      }
      offset += bytes.count
      return bytes
    }

    private var cutError: ArchiveError {
      ArchiveError(.corrupt, "the export is cut short after \(offset) bytes", remedy: "Use a whole copy of it.")
    }
  }
}

extension Data {
  fileprivate init(bigEndian number: UInt32) {
    self.init([24, 16, 8, 0].map { UInt8(truncatingIfNeeded: number >> $0) })
  }

  fileprivate var bigEndianNumber: UInt32 { reduce(0) { $0 << 8 | UInt32($1) } }
}
