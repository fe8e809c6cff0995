#if SQLite
  import ArchiveBackendKit

  /// The parameters of a statement that handles many rows. They share one buffer, which SQLite reads without a copy.
  struct Parameters {
    private(set) var bytes: [UInt8] = []
    private(set) var parts: [(range: Range<Int>, isText: Bool)] = []

    mutating func append(text: String) {
      let start = bytes.count
      bytes.append(contentsOf: text.utf8)
      parts.append((start..<bytes.count, true))
    }

    mutating func append(blob: Data) {
      let start = bytes.count
      blob.withUnsafeBytes { bytes.append(contentsOf: $0) }
      parts.append((start..<bytes.count, false))
    }

    mutating func removeAll() {
      bytes.removeAll(keepingCapacity: true)
      parts.removeAll(keepingCapacity: true)
    }
  }
#endif
