/// A sorted dictionary whose keys must be in Unicode NFC.
///
/// The entries are kept in "runs", sorted arrays of at most 256. Changing a copy of the map duplicates only one run and
/// the list of runs, which makes snapshots cheap.
package struct SortedMap<Value: Sendable>: Sendable {
  private typealias Run = [(key: String, value: Value)]

  /// The runs, in key order. No run is empty.
  private var runs: [Run] = []

  package init() {}

  /// Creates a map from entries that are sorted by key and have no duplicate keys.
  init(sorted entries: [(key: String, value: Value)]) {
    runs = stride(from: 0, to: entries.count, by: 192).map { Array(entries[$0...].prefix(192)) }
  }

  package subscript(key: String) -> Value? {
    get {
      guard let (run, index) = position(of: key), index < runs[run].count, runs[run][index].key == key else {
        return nil
      }
      return runs[run][index].value
    }
    set {
      guard let (run, index) = position(of: key) else {
        if let newValue { runs = [[(key, newValue)]] }
        return
      }
      switch (index < runs[run].count && runs[run][index].key == key, newValue) {
      case (true, let value?): runs[run][index].value = value
      case (true, nil): runs[run].remove(at: index)
      case (false, let value?): runs[run].insert((key, value), at: index)
      case (false, nil): return
      }
      if runs[run].isEmpty {
        runs.remove(at: run)
      } else if runs[run].count > 256 {
        runs.replaceSubrange(run...run, with: [Array(runs[run][..<128]), Array(runs[run][128...])])
      }
    }
  }

  /// Visits the entries of a scan, until `visit` returns false.
  func scan(_ scan: KeyScan, visit: (String, Value) throws -> Bool) rethrows {
    let covered = runs(in: scan)
    var remaining = scan.limit
    for step in covered {
      let run = runs[scan.isDescending ? covered.upperBound - 1 - (step - covered.lowerBound) : step]
      let indices = run.indices(in: scan, key: \.key)
      for offset in 0..<min(indices.count, remaining) {
        let entry = run[scan.isDescending ? indices.upperBound - 1 - offset : indices.lowerBound + offset]
        guard try visit(entry.key, entry.value) else { return }
      }
      remaining -= indices.count
      if remaining <= 0 { return }
    }
  }

  package func entries(in scan: KeyScan) -> [(key: String, value: Value)] {
    var entries: Run = []
    self.scan(scan) {
      entries.append(($0, $1))
      return true
    }
    return entries
  }

  func count(in scan: KeyScan) -> Int {
    let covered = runs(in: scan)
    return covered.reduce(0) { count, run in
      let isWhole = run > covered.lowerBound && run < covered.upperBound - 1
      return count + (isWhole ? runs[run].count : runs[run].indices(in: scan, key: \.key).count)
    }
  }

  private func runs(in scan: KeyScan) -> Range<Int> {
    let first = runs.bisect { scan.place(of: $0[$0.count - 1].key) >= 0 }
    return first..<max(first, runs.bisect { scan.place(of: $0[0].key) > 0 })
  }

  /// Returns the position at which `key` is or would be inserted, or nil if the map is empty.
  @inline(__always)
  private func position(of key: String) -> (run: Int, index: Int)? {
    guard !runs.isEmpty else { return nil }
    let run = max(runs.bisect { key < $0[0].key } - 1, 0)
    return (run, runs[run].bisect { !($0.key < key) })
  }
}
