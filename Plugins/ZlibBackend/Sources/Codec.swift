import ArchiveBackendKit
import CZlib

/// Compresses and decompresses whole values with zlib, for ``ZlibTransform``.
///
/// It keeps pools of zlib streams, since setting one up costs more than processing a small value.
final class Codec: Sendable {
  let limits: ArchiveLimits
  /// The idle compression streams, in one pool for each level.
  private let deflaters = (0...9).map { _ in Monitor<[Stream]>([]) }
  private let inflaters = Monitor<[Stream]>([])

  init(limits: ArchiveLimits) { self.limits = limits }

  /// The Adler-32 of a dictionary, by which the header of a zlib stream refers to it.
  static func identifier(of dictionary: Data) -> UInt32 {
    dictionary.withUnsafeBytes { UInt32(adler32_z(1, $0.baseAddress?.assumingMemoryBound(to: UInt8.self), $0.count)) }
  }

  /// The Adler-32 of the dictionary that a stream's header asks for, or nil if the stream needs none.
  static func dictionaryIdentifier(in stream: Data) -> UInt32? {
    let needsDictionary: UInt8 = 0x20
    guard stream.count >= 6, stream.first == 0x78, stream[stream.startIndex + 1] & needsDictionary != 0 else {
      return nil
    }
    return stream.dropFirst(2).prefix(4).reduce(0) { $0 << 8 | UInt32($1) }
  }

  func deflate(_ data: Data, level: Int, dictionary: Data? = nil) throws -> Data {
    guard deflaters.indices.contains(level) else { throw ArchiveError(.configuration, "zlib's levels are 0 to 9") }
    return try withStream(from: deflaters[level], level: Int32(level), input: data) { stream in
      if let dictionary { try Self.set(dictionary, of: stream, with: deflateSetDictionary) }
      var output = Output()
      let room = Int(deflateBound(stream, uLong(data.count)))
      let status = try output.fill(from: stream, room: room) { CZlib.deflate($0, Z_FINISH) }
      guard status == Z_STREAM_END else { throw Stream.failure(status) }
      // Incompressible data grows a little, and the store below has the same size limit, so check the output too.
      try limits.checkSize(output.count)
      return output.takeData()
    }
  }

  /// Decompresses a zlib or gzip stream. With `keepsOutput` false it only checks the stream and its size, in bounded
  /// memory, and the result is meaningless.
  func inflate(_ data: Data, keepsOutput: Bool = true, dictionary: Data?) throws -> Data {
    let isGzip = data.first == 0x1F
    return try withStream(from: inflaters, level: nil, input: data) { stream in
      var output = Output()
      var total = 0
      var isMeasured = !keepsOutput
      while true {
        // More than 4 MiB at a ratio over 100 may be a decompression bomb. Before allocating more, inflate the whole
        // stream without keeping the output, which throws if it exceeds the size limit.
        if !isMeasured, total > 4 << 20, total / 100 > data.count - Int(stream.pointee.avail_in) {
          _ = try inflate(data, keepsOutput: false, dictionary: dictionary)
          isMeasured = true
        }
        if !keepsOutput { output.count = 0 }
        let wanted = keepsOutput ? max(total, min(data.count * 4, 4 << 20), 2048) : 256 << 10
        let before = output.count
        let status = try output.fill(from: stream, room: min(wanted, min(limits.maxSize, Int(Int32.max)) - total + 1)) {
          CZlib.inflate($0, Z_NO_FLUSH)
        }
        total += output.count - before
        try limits.checkSize(total)
        let problem: String
        switch status {
        case Z_STREAM_END where stream.pointee.avail_in == 0: return output.takeData()
        case Z_STREAM_END where isGzip && stream.pointee.next_in.pointee == 0x1F:
          // A gzip file can have several members.
          guard inflateReset(stream) == Z_OK else { throw Stream.failure(Z_STREAM_ERROR) }
          continue
        case Z_STREAM_END where isGzip && data.suffix(Int(stream.pointee.avail_in)).allSatisfy({ $0 == 0 }):
          // Tapes and block devices pad with zeros.
          return output.takeData()
        case Z_STREAM_END: problem = "other bytes follow it"
        case Z_OK, Z_BUF_ERROR:
          if stream.pointee.avail_out == 0 { continue }
          problem = "it is truncated"
        case Z_NEED_DICT:
          guard let dictionary, Self.identifier(of: dictionary) == stream.pointee.adler else {
            problem = "it needs a dictionary that the store lacks"
            break
          }
          try Self.set(dictionary, of: stream, with: inflateSetDictionary)
          continue
        case Z_DATA_ERROR: problem = stream.pointee.msg.map { String(cString: $0) } ?? "it is not valid"
        default: throw Stream.failure(status)
        }
        let place = data.count - Int(stream.pointee.avail_in)
        throw ArchiveError(
          .corrupt, "the compressed value is damaged at byte \(place): \(problem)", nativeCode: "\(status)")
      }
    }
  }

  private static func set(
    _ dictionary: Data, of stream: z_streamp, with call: (z_streamp?, UnsafePointer<UInt8>?, uInt) -> Int32
  ) throws {
    let status = dictionary.withUnsafeBytes {
      call(stream, $0.baseAddress?.assumingMemoryBound(to: UInt8.self), uInt($0.count))
    }
    guard status == Z_OK else { throw Stream.failure(status) }
  }

  private func withStream(from pool: Monitor<[Stream]>, level: Int32?, input: Data, _ body: (z_streamp) throws -> Data)
    throws -> Data
  {
    // The size limit is below 2 GiB, so every length fits zlib's 32-bit counters.
    try limits.checkSize(input.count)
    let stream = try pool.withLock { $0.popLast() } ?? Stream(level: level)
    defer { pool.withLock { if $0.count < 16 { $0.append(stream) } } }
    try stream.reset()
    return try input.withUnsafeBytes { bytes in
      stream.state.pointee.next_in = UnsafeMutablePointer(
        mutating: bytes.baseAddress?.assumingMemoryBound(to: UInt8.self))
      stream.state.pointee.avail_in = uInt(bytes.count)
      return try body(stream.state)
    }
  }
}

/// Memory that zlib writes into, and that becomes a `Data` without being cleared or copied.
private struct Output: ~Copyable {
  var count = 0
  private var base: UnsafeMutableRawPointer?

  deinit { free(base) }

  mutating func fill(from stream: z_streamp, room: Int, _ call: (z_streamp) -> Int32) throws -> Int32 {
    guard let grown = realloc(base, count + room) else { throw Stream.failure(Z_MEM_ERROR) }
    base = grown
    stream.pointee.next_out = grown.assumingMemoryBound(to: UInt8.self) + count
    stream.pointee.avail_out = uInt(room)
    defer { count += room - Int(stream.pointee.avail_out) }
    return call(stream)
  }

  mutating func takeData() -> Data {
    guard count > 0, let bytes = base.take() else { return Data() }
    return Data(bytesNoCopy: realloc(bytes, count) ?? bytes, count: count, deallocator: .free)
  }
}

/// Owns a `z_stream`, which is on the heap because zlib requires its address to stay the same.
private final class Stream {
  let state = z_streamp.allocate(capacity: 1)
  private let isDeflating: Bool

  /// Creates a stream that compresses at `level`, or for nil one that decompresses both zlib and gzip data.
  init(level: Int32?) throws {
    isDeflating = level != nil
    state.initialize(to: z_stream())
    let size = Int32(MemoryLayout<z_stream>.size)
    let status =
      level.map { deflateInit_(state, $0, ZLIB_VERSION, size) } ?? inflateInit2_(state, 15 + 32, ZLIB_VERSION, size)
    guard status == Z_OK else { throw Self.failure(status) }
  }

  deinit {
    if isDeflating { deflateEnd(state) } else { inflateEnd(state) }
    state.deallocate()
  }

  func reset() throws {
    let status = isDeflating ? deflateReset(state) : inflateReset(state)
    guard status == Z_OK else { throw Self.failure(status) }
  }

  static func failure(_ status: Int32) -> ArchiveError {
    ArchiveError(.storage, "zlib failed: \(String(cString: zError(status)))", nativeCode: "\(status)")
  }
}
