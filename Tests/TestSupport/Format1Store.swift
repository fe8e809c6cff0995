/// Lays out values and reserved records as release 1.1 did, for stores that its fixtures are too small or too plain for.
package struct Format1Store {
  package struct Index {
    let name: String
    let isUnique: Bool

    package init(_ name: String, unique: Bool = false) {
      self.name = name
      isUnique = unique
    }
  }

  private let prefix: String
  private let indexes: [Index]
  private let isCache: Bool
  private var records: [String: Data] = [:]
  private var values: [StoreBatch.Change] = []

  /// All indexes are of one collection, and have version 1.
  package init(collection: String, indexes: [Index], isCache: Bool = false) {
    prefix = collection + ":"
    self.indexes = indexes
    self.isCache = isCache
  }

  /// `indexed` has the values for each index, and is nil for a key that waits. A cache takes the last key for the newest.
  package mutating func add(_ data: Data, forKey key: String, deadline: Date? = nil, indexed: [[IndexKey]]?) throws {
    values.append(.init(key: key, data: data))
    if let time = deadline.map({ Int($0.timeIntervalSince1970 * 1e6) }) {
      records["d:" + key] = Self.numbers(time)
      records["e:\(String(hexadecimalOf: Self.numbers(time))) \(key)"] = Data()
    }
    if isCache {
      records["s:" + key] = Self.numbers(data.count, values.count)
      records["l:\(String(hexadecimalOf: Self.numbers(values.count))) \(key)"] = Data()
    }
    for (position, index) in indexes.enumerated() where key.hasPrefix(prefix) {
      let family = "i\(position + 1):"
      guard let indexValues = indexed?[position] else {
        records[family + "r:" + key] = Data()
        records[family + "w:" + key] = Data()
        continue
      }
      let fingerprint = data.reduce(UInt64(0xCBF2_9CE4_8422_2325)) { ($0 ^ UInt64($1)) &* 0x100_0000_01B3 }
      let parts = [.integer(Int64(bitPattern: fingerprint))] + indexValues.map { PlistValue.data(Data($0.bytes)) }
      records[family + "r:" + key] = try PlistValue.array(parts).encoded(as: .binary)
      for value in indexValues {
        let name = family + "e:" + String(hexadecimalOf: Data(value.bytes)) + (index.isUnique ? "" : " " + key)
        records[name] = Data(key.utf8 + [0] + value.bytes)
      }
    }
  }

  package func write(to store: any ArchiveStore) throws {
    let listed = indexes.enumerated().map { position, index in
      let definition = #"{"isUnique":\#(index.isUnique),"name":"\#(index.name)","prefix":"\#(prefix)","version":1}"#
      return #"{"definition":\#(definition),"id":\#(position + 1),"isBuilt":true}"#
    }
    var records = records
    records["catalog"] = Data(
      """
      {"droppedIndexes":[],"format":1,"hasDeadlines":\(records.keys.contains { $0.hasPrefix("d:") }),\
      "indexes":[\(listed.joined(separator: ","))],"lastIndexID":\(indexes.count)\(isCache ? #","sizes":"counted""# : "")}
      """)
    if isCache { records["total"] = Self.numbers(values.reduce(0) { $0 + ($1.data?.count ?? 0) }) }
    let changes = records.sorted { $0.key < $1.key }.map { StoreBatch.Change(key: ReservedKey.prefix + $0, data: $1) }
    try store.apply(StoreBatch(changes: values + changes))
  }

  private static func numbers(_ numbers: Int...) -> Data {
    Data(numbers.flatMap { bigEndian($0, width: 8) })
  }
}
