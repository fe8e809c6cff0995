@_exported import ArchiveCore

extension Backend {
  /// `zlib+lmdb:///dir?level=6`: compresses the values of any other store. `zlib:///dir` is short for `zlib+file:`.
  public static let zlib = Backend(
    transform: "zlib", summary: "Compresses the values of any store: zlib+lmdb:///dir, or zlib:///dir for files",
    options: ["level": "0 (store only) to 9 (smallest); 6 by default"]
  ) { ZlibTransform(level: try $0.integer("level", in: 0...9) ?? 6, limits: $0.limits) }
}

/// Writes zlib streams. Reads those, gzip, and the plists that the store held before the layer was added.
public struct ZlibTransform: ValueTransform {
  private let codec: Codec

  /// Creates a transform with a level from 0 to 9. It inflates nothing beyond the limits.
  public init(level: Int = 6, limits: ArchiveLimits = ArchiveLimits()) { codec = Codec(level: level, limits: limits) }

  /// Compresses a value. Reserved records are too small to gain, and stay readable without the layer.
  public func encode(_ data: Data, forKey key: String) throws -> Data {
    ReservedKey.contains(key) ? data : try codec.deflate(data)
  }

  /// Inflates a value, unless it is a sound property list as it is.
  public func decode(_ data: Data, forKey key: String) throws -> Data {
    if ReservedKey.contains(key) { return data }
    switch DataFormat(detecting: data) {
    case .zlib, .gzip: return try codec.inflate(data)
    case .binary: return data
    default:
      // A stream with a damaged header can look like the start of text, so text has to prove itself.
      do {
        _ = try PlistValue(document: data, limits: codec.limits)
        return data
      } catch var error as ArchiveError {
        error.message = "the value is neither compressed nor a sound property list: \(error.message)"
        throw error
      }
    }
  }
}
