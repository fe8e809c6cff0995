@_exported import ArchiveCore

extension Backend {
  /// `zlib+lmdb:///dir?level=6`: compresses the values of any other store. `zlib:///dir` is short for `zlib+file:`.
  public static let zlib = Backend(
    transform: "zlib", summary: "Compresses the values of any store: zlib+lmdb:///dir, or zlib:///dir for files",
    options: [
      "level": "0 (store only) to 9 (smallest); by default 6, or 1 where more gains nothing",
      "dictionary": "true compresses small archives against their model's structure, which the store then keeps",
    ]
  ) {
    try ZlibTransform(
      level: $0.integer("level", in: 0...9), usesDictionaries: $0.flag("dictionary") ?? false, limits: $0.limits)
  }
}

/// Writes zlib streams. Reads those, gzip, and the plists that the store held before the layer was added.
public struct ZlibTransform: RecordKeepingTransform {
  private let codec: Codec
  private let level: Int?
  private let usesDictionaries: Bool
  private let dictionaries = Dictionaries()

  /// Creates a transform with a level from 0 to 9, or one that suits each value. It inflates nothing beyond the limits.
  public init(level: Int? = nil, usesDictionaries: Bool = false, limits: ArchiveLimits = ArchiveLimits()) {
    codec = Codec(limits: limits)
    self.level = level
    self.usesDictionaries = usesDictionaries
  }

  /// True: a stream ends with a checksum of its value.
  public var detectsDamage: Bool { true }

  /// Compresses a value. Reserved records are too small to gain, and stay readable without the layer.
  public func encode(_ data: Data, forKey key: String) throws -> Data {
    ReservedKey.contains(key) ? data : try codec.deflate(data, level: level ?? Self.level(for: data))
  }

  /// The same, with a dictionary if those are in use and the value is small.
  public func encode(_ data: Data, forKey key: String, records: any StoreSnapshot, adding: inout [String: Data]) throws
    -> Data
  {
    guard usesDictionaries, (1...Dictionaries.largestValue).contains(data.count), !ReservedKey.contains(key) else {
      return try encode(data, forKey: key)
    }
    guard let dictionary = try dictionaries.dictionary(for: data, forKey: key, records: records, adding: &adding) else {
      return try encode(data, forKey: key)
    }
    return try codec.deflate(data, level: level ?? 6, dictionary: dictionary.contents) + dictionary.hash
  }

  /// True for a dictionary of release 1.1, which is a copy of a user's value.
  public func isObsolete(record: String) -> Bool { Dictionaries.isEarlier(record) }

  /// Makes a damaged dictionary again from its copy.
  public func repairs(to records: any StoreSnapshot) throws -> [StoreBatch.Change] {
    try Dictionaries.repairs(to: records)
  }

  /// Inflates a value that needs no dictionary.
  public func decode(_ data: Data, forKey key: String) throws -> Data { try decode(data, forKey: key) { _ in nil } }

  /// Inflates a value, unless it is a sound property list as it is.
  public func decode(_ data: Data, forKey key: String, record: (String) throws -> Data?) throws -> Data {
    if ReservedKey.contains(key) { return data }
    if data.starts(with: "bplist".utf8) { return data }
    do {
      let dictionary = try Codec.dictionaryIdentifier(in: data).map {
        try dictionaries.dictionary(of: data, checksum: $0, forKey: key, record: record)
      }
      return try codec.inflate(
        dictionary.map { data.dropLast($0.hash.count) } ?? data, dictionary: dictionary?.contents)
    } catch let streamError as ArchiveError where streamError.kind == .corrupt {
      // Text can start as a stream does, and a damaged stream as text does. So each has to prove itself: the stream by
      // its checksum, and the text by being a sound plist.
      do {
        _ = try PlistValue(document: data, limits: codec.limits)
        return data
      } catch var textError as ArchiveError {
        if [.zlib, .gzip].contains(DataFormat(detecting: data)) { throw streamError }
        textError.message = "the value is neither compressed nor a sound property list: \(textError.message)"
        throw textError
      }
    }
  }

  /// A large binary plist of small objects is mostly tables of numbers. There a longer search for matches takes five times
  /// as long, and gives more bytes.
  private static func level(for data: Data) -> Int {
    guard data.count >= 64 << 10, DataFormat(detecting: data) == .binary else { return 6 }
    let objectCount = data.suffix(24).prefix(8).reduce(UInt64(0)) { $0 << 8 | UInt64($1) }
    return objectCount >= data.count / 32 ? 1 : 6
  }
}
