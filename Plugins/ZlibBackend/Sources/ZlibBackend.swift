@_exported import ArchiveCore

extension Backend {
  /// The `zlib` layer, which compresses the values of any other store.
  ///
  /// Put it in front of another scheme, as in `zlib+lmdb:///dir?level=6`. The URL `zlib:///dir` is short for
  /// `zlib+file:///dir`. The options `level` and `dictionary` correspond to the parameters of
  /// ``ZlibTransform/init(level:usesDictionaries:limits:)``.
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

/// The transform behind the `zlib` layer, which stores each value as a standard zlib stream.
///
/// It also reads gzip data and uncompressed property lists, so you can add it to an existing store of archives. Each
/// call works on the calling thread, and holds the whole value and its result in memory.
public struct ZlibTransform: RecordKeepingTransform {
  private let codec: Codec
  private let level: Int?
  private let usesDictionaries: Bool
  private let dictionaries = Dictionaries()

  /// Creates a transform that compresses values with zlib.
  ///
  /// - Parameters:
  ///   - level: From 0 (no compression) to 9 (smallest). Any other makes encoding throw. Nil chooses 6, or 1 for a
  ///     large binary property list of small objects, where that is both faster and smaller.
  ///   - usesDictionaries: Whether to compress values of up to 16 KiB against a preset dictionary, which the store
  ///     keeps. It holds the structure of an earlier archive whose key starts with the same letters. Reading such
  ///     values does not need this setting.
  ///   - limits: Their `maxSize` applies to each value both before and after compression. Decompression stops once it
  ///     is exceeded.
  public init(level: Int? = nil, usesDictionaries: Bool = false, limits: ArchiveLimits = ArchiveLimits()) {
    codec = Codec(limits: limits)
    self.level = level
    self.usesDictionaries = usesDictionaries
  }

  /// Always true, since each zlib stream ends with a checksum of its value. Uncompressed property lists, which this
  /// transform also reads, have no such check.
  public var detectsDamage: Bool { true }

  /// Compresses a value without a dictionary.
  ///
  /// Reserved records are returned unchanged: they are too small to gain, and so stay readable without the layer.
  ///
  /// - Throws: An `ArchiveError` of kind `limit` if the value or its compressed form exceeds the size limit,
  ///   `configuration` if the level is not from 0 to 9, or `storage` if zlib fails, as it does when memory runs out.
  /// - Complexity: O(*n*), where *n* is the size of the value.
  public func encode(_ data: Data, forKey key: String) throws -> Data {
    ReservedKey.contains(key) ? data : try codec.deflate(data, level: level ?? Self.level(for: data))
  }

  /// Compresses a value, with a preset dictionary if dictionaries are enabled and the value has at most 16 KiB.
  ///
  /// Keys are grouped by their leading letters. If this key's group has no dictionary yet and the value is a binary
  /// archive, the dictionary is made from the value's structure.
  ///
  /// - Parameters:
  ///   - data: The value's bytes.
  ///   - key: The value's key.
  ///   - records: The store below, from which the group's dictionary is read.
  ///   - adding: The reserved records that this commit will write. The two records of a new dictionary are added here.
  /// - Returns: The bytes to store.
  /// - Throws: The errors of `encode(_:forKey:)`, and those of reading `records`. A damaged dictionary is not an error,
  ///   and is treated as missing.
  /// - Complexity: O(*n*), where *n* is the size of the value, plus at most one read from `records`.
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

  /// Returns whether a reserved key names a dictionary of release 1.1, which `rewrite` may remove.
  ///
  /// Such a dictionary is a copy of a user's value.
  public func isObsolete(record: String) -> Bool { Dictionaries.isEarlier(record) }

  /// Returns the changes that would repair damaged dictionaries.
  ///
  /// Each dictionary is stored twice, so one damaged copy is restored from the other. If neither can be found intact,
  /// the record of its group of keys is removed, so that the group's next write makes a new dictionary.
  ///
  /// - Throws: The errors of reading `records`, other than `corrupt` and `unprotected` for a single record.
  /// - Complexity: One listing of the dictionaries' records, and a few reads for each of up to 64 groups of keys.
  public func repairs(to records: any StoreSnapshot) throws -> [StoreBatch.Change] {
    try Dictionaries.repairs(to: records)
  }

  /// Decompresses a value that was compressed without a dictionary.
  ///
  /// - Throws: The errors of `decode(_:forKey:record:)`. A value whose dictionary this transform has not already loaded
  ///   throws `corrupt`.
  /// - Complexity: O(*n*), where *n* is the size of the decompressed value.
  public func decode(_ data: Data, forKey key: String) throws -> Data { try decode(data, forKey: key) { _ in nil } }

  /// Decompresses a zlib or gzip value, and loads its dictionary if it needs one.
  ///
  /// Reserved records and uncompressed property lists are returned unchanged.
  ///
  /// - Parameters:
  ///   - data: The stored bytes.
  ///   - key: The value's key.
  ///   - record: Returns the reserved record under a key, or nil if there is none.
  /// - Returns: The original value.
  /// - Throws: An `ArchiveError` of kind `corrupt` if the bytes are neither a sound stream nor a property list, or
  ///   their dictionary is missing or damaged; `limit` if the value exceeds the limits; or `storage` if zlib fails, as
  ///   it does when memory runs out. Other errors of `record` pass through.
  /// - Complexity: O(*n*), where *n* is the size of the decompressed value. A dictionary takes up to three calls of
  ///   `record`, and is then cached.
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
      // The first bytes cannot tell a text plist from a damaged stream. The stream has failed its checks, so accept the
      // data as uncompressed only if it parses as a plist.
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

  /// The default level for a value: 1 for a binary plist of at least 64 KiB with small objects, and otherwise 6.
  ///
  /// Such a plist is mostly tables of numbers. For such data, level 6's longer search for matches takes five times as
  /// long, and its output is larger.
  private static func level(for data: Data) -> Int {
    guard data.count >= 64 << 10, DataFormat(detecting: data) == .binary else { return 6 }
    let objectCount = data.suffix(24).prefix(8).reduce(UInt64(0)) { $0 << 8 | UInt64($1) }
    return objectCount >= data.count / 32 ? 1 : 6
  }
}
