import KeyedArchive

/// An overview of a store's contents, as `archivectl stats` shows it. Sizes are measured before any layer compresses or
/// encrypts a value.
package struct Statistics: Encodable {
  package struct Size: Encodable {
    package let key: String
    package let bytes: Int
  }

  package struct Index: Encodable {
    package let prefix: String
    package let name: String
    package let version: Int
    package let isUnique: Bool
    package let isBuilt: Bool
    package let entries: Int
  }

  package var keys = 0
  package var bytes = 0
  package var damaged = 0
  package var deadlines = 0
  package var largest: [Size] = []
  /// The number of objects of each class.
  package var classes: [String: Int] = [:]
  package var formats: [String: Int] = [:]
  package var indexes: [Index] = []
  /// Whether the store is the source of a move that has been neither finished nor cancelled.
  package var isBeingMoved = false
  package var keyIDs: [String: Int] = [:]

  fileprivate mutating func add(_ data: Data, forKey key: String, limits: ArchiveLimits) {
    keys += 1
    bytes += data.count
    largest.insert(Size(key: key, bytes: data.count), at: largest.bisect { $0.bytes < data.count })
    if largest.count > 10 { largest.removeLast() }
    // A store accepts any bytes, so count what does not parse as "other". Reporting damage is the job of `verify`.
    guard let archive = try? StoredArchive(data, limits: limits), let counts = try? archive.classCounts(),
      let format = [DataFormat.binary: "binary", .xml: "XML", .openStep: "OpenStep"][DataFormat(detecting: data)]
    else {
      formats["other", default: 0] += 1
      return
    }
    formats[format + (archive.isKeyed ? " archive" : " plist"), default: 0] += 1
    classes.merge(counts, uniquingKeysWith: +)
  }
}

extension Engine {
  package func statistics(limits: ArchiveLimits, progress: (Int) -> Void) throws -> Statistics {
    var statistics = Statistics()
    let findings = try Inspection.run(on: self) { inspection in
      try inspection.forEachGroup(progress: progress) { entries in
        for (key, value) in entries { statistics.add(value.data, forKey: key, limits: limits) }
        guard inspection.catalog.hasDeadlines else { return }
        statistics.deadlines += try expiry.deadlines(of: entries.map(\.key), in: inspection.state).count { $0 != nil }
      }
      statistics.isBeingMoved = inspection.catalog.move?.phase == .noting
      statistics.indexes = try inspection.indexes().map { index in
        Statistics.Index(
          prefix: index.definition.prefix, name: index.definition.name, version: index.definition.version,
          isUnique: index.isBinding, isBuilt: index.isBuilt, entries: try inspection.entryCount(of: index))
      }
    }
    statistics.damaged = findings.damaged.count
    return statistics
  }
}
