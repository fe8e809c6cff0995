import Foundation

/// The formats that ArchiveKit writes.
public enum ArchiveFormat: String, Sendable, Codable, CaseIterable {
  /// Apple's `bplist00`: compact and fast.
  case binary
  /// An XML property list: readable in an editor.
  case xml
}

/// The format of some data, as detected from its first bytes. Later releases may detect more formats.
public struct DataFormat: Hashable, Sendable, CustomStringConvertible {
  /// The format's name, worded to complete the sentence "this is …".
  public let description: String

  /// A binary property list.
  public static let binary = DataFormat(description: "a binary plist")
  /// An XML property list.
  public static let xml = DataFormat(description: "an XML plist")
  /// An old-style text property list or a `.strings` file. Text in no other known format is also reported as this.
  public static let openStep = DataFormat(description: "an OpenStep text plist")
  /// JSON, which ArchiveKit does not read.
  public static let json = DataFormat(description: "JSON")
  /// The output of `NSArchiver`, which ArchiveKit does not read.
  public static let typedStream = DataFormat(description: "an NSArchiver typedstream")
  /// A compiled interface file, which ArchiveKit does not read.
  public static let nibArchive = DataFormat(description: "a compiled NIBArchive")
  /// A zlib stream.
  public static let zlib = DataFormat(description: "zlib-compressed data")
  /// A gzip stream.
  public static let gzip = DataFormat(description: "gzip-compressed data")
  /// A value that was encrypted by a store's `encrypted+` layer.
  public static let encrypted = DataFormat(description: "an encrypted value")
  /// Data that is empty, or only white space.
  public static let empty = DataFormat(description: "an empty file")
  /// Data in no format that ArchiveKit recognises.
  public static let unknown = DataFormat(description: "data in an unknown format")
}

extension DataFormat {
  /// Detects the format of `data`, without checking that all of it is valid.
  ///
  /// - Complexity: Usually reads only the first few bytes, and is O(*n*) in the size of the data at worst.
  public init(detecting data: Data) {
    self = ByteView.lending(data) { DataFormat(detecting: $0) }
  }

  package init(detecting bytes: ByteView) {
    if bytes.matches("bplist") {
      self = .binary
    } else if bytes.matches("\0AKe") {
      self = .encrypted
    } else if bytes.matches("NIBArchive") {
      self = .nibArchive
    } else if bytes.matches("\u{4}\u{B}streamtyped") || bytes.matches("\u{4}\u{B}typedstream") {
      self = .typedStream
    } else if bytes.peek(0) == 0x1F, bytes.peek(1) == 0x8B {
      self = .gzip
    } else if Self.isZlib(bytes) {
      self = .zlib
    } else {
      self = Self.otherCompression.first { bytes.buffer.starts(with: $0.magic) }?.format ?? Self.textFormat(of: bytes)
    }
  }

  static let plainText = DataFormat(description: "plain text")

  var notAPlistError: ArchiveError {
    let remedy: String? =
      switch self {
      case .zlib, .gzip: "Add the zlib layer to the store's URL, as in zlib+lmdb:, or inflate it first."
      case .encrypted: "Add the layer and its keys to the store's URL, as in encrypted+lmdb:///dir?keyfile=keys."
      case .json: "Read it with JSONDecoder."
      case .typedStream: "Write it again with NSKeyedArchiver."
      default: nil
      }
    return ArchiveError(.corrupt, "this is \(self), not a property list or keyed archive", remedy: remedy)
  }

  private static let otherCompression: [(magic: [UInt8], format: DataFormat)] = [
    ([0x50, 0x4B, 3, 4], DataFormat(description: "a compressed zip file")),
    ([0xFD, 0x37, 0x7A, 0x58, 0x5A], DataFormat(description: "xz-compressed data")),
    ([0x28, 0xB5, 0x2F, 0xFD], DataFormat(description: "Zstandard-compressed data")),
    (Array("BZh91AY".utf8), DataFormat(description: "bzip2-compressed data")),
  ]

  private static func isZlib(_ bytes: ByteView) -> Bool {
    let method = Int(bytes.peek(0))
    let flags = Int(bytes.peek(1))
    guard method & 0x8F == 8, (method << 8 | flags) % 31 == 0 else { return false }
    // With zlib's usual window size the header starts with "x". Of the second bytes that pass the checksum, only a
    // space can follow an "x" in a plist.
    if method == UInt8(ascii: "x"), flags != UInt8(ascii: " ") { return true }
    // Text such as "(Sam, Ann)" or "x = 1;" has a valid zlib header too, but no control bytes.
    return flags == 1 || flags > 0x7F || (0..<min(bytes.count, 256)).contains { isControl(UInt32(bytes[$0])) }
  }

  private static func isControl(_ unit: UInt32) -> Bool { unit < 9 || (14..<32).contains(unit) }

  private static func textFormat(of bytes: ByteView) -> DataFormat {
    var units = TextEncoding(detecting: bytes).units(of: bytes)
    func nextVisible() -> Unicode.Scalar? {
      while let unit = units.next() {
        if unit > 32 || isControl(unit) { return Unicode.Scalar(unit) ?? "?" }
      }
      return nil
    }
    switch nextVisible() {
    case nil: return .empty
    case "[": return .json
    case "<":
      // OpenStep data, as in <0fbd>, starts with "<" just as XML does.
      var next = nextVisible()
      while next?.properties.isASCIIHexDigit == true { next = nextVisible() }
      return next == ">" || next == "*" ? .openStep : .xml
    case "{":
      guard nextVisible() == "\"" else { return .openStep }
      while let next = nextVisible(), next != "\"" {
        if next == "\\" { _ = nextVisible() }
      }
      return nextVisible() == ":" ? .json : .openStep
    case let first?:
      let start = [first, nextVisible(), nextVisible(), nextVisible()]
      return start.contains { $0.map { isControl($0.value) } ?? false } ? .unknown : .openStep
    }
  }
}
