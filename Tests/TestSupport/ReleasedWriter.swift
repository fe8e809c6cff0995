/// The program in Tests/ReleasedWriter, built against release 1.1.
package enum ReleasedWriter {
  /// Set by `make test-upgrade`.
  package static let path = ProcessInfo.processInfo.environment["ARCHIVEKIT_RELEASED_WRITER"]

  /// Upgrades a store while that program writes to it. Throws if it can go on, or if anything that it saved is lost.
  package static func checkUpgrade(of url: String) throws {
    let writer = try Child([path ?? "", url])
    try writer.waitForOutput()
    let archives = try Archives(url: url)
    try archives.save(true, forKey: "upgraded")
    let lines = try writer.succeed().lines
    let acknowledged = Array(0..<200) + lines.prefix { $0 != "refused" }.compactMap { Int($0) }
    guard lines.dropFirst(acknowledged.count - 200) == ArraySlice(repeating: "refused", count: 50) else {
      throw Child.Failure(description: "the writes were not refused from some point on: \(lines.suffix(60))")
    }
    let byValue = ArchiveIndex<Int, Int>("value", unique: true) { $0 }
    let numbers = archives.collection("numbers", of: Int.self).indexed(by: byValue).indexed(by: Worker.byRemainder)
    let statistics = try archives.statistics { _ in }
    guard statistics.deadlines == acknowledged.count,
      statistics.indexes.allSatisfy({ $0.entries == acknowledged.count }),
      try numbers.entries(by: byValue).map(\.value) == acknowledged, try archives.verify().damaged.isEmpty,
      failure({ try numbers.save(0, forKey: "twin") })?.kind == .conflict
    else { throw Child.Failure(description: "the store is not whole: \(statistics)") }
  }

  /// Goes back to that release in the changelog's way. Throws unless it then finds every number.
  package static func checkReturn(from url: String, to newURL: String) throws {
    let upgraded = try Archives(url: url)
    let plain = try Archives(url: newURL)
    try plain.batch { batch in
      for key in try upgraded.keys() {
        if let data = try upgraded.loadData(forKey: key) { batch.saveData(data, forKey: key) }
      }
    }
    let found = try Child([path ?? "", newURL, "list"]).succeed().lines
    guard try found == upgraded.entries(Int.self, prefix: "numbers:").map(\.value).sorted().map(String.init) else {
      throw Child.Failure(description: "release 1.1 found \(found.count) numbers")
    }
  }
}
