import Foundation

/// The encodings other than Unicode's that an XML declaration can name.
enum LegacyEncoding {
  /// `name` is in lower case, without punctuation.
  static func utf8(of bytes: ByteView, declaredAs name: String) throws -> Data {
    let text: Data?
    if let encoding = foundationEncoding(named: name) {
      // On Linux, `String`'s own initialiser has a wrong table for MacRoman.
      text = NSString(data: bytes.data, encoding: encoding.rawValue).map { Data(($0 as String).utf8) }
    } else {
      guard let systemName = systemName(of: name) else { throw problem("is not supported", with: name) }
      text = try convert(bytes, from: systemName)
    }
    guard let text else { throw problem("does not fit the text", with: name) }
    return text
  }

  /// These work even on a system that has no conversion tables installed.
  private static func foundationEncoding(named name: String) -> String.Encoding? {
    switch name {
    case "iso88591", "latin1", "l1": .isoLatin1
    case "windows1252", "cp1252": .windowsCP1252
    case "macintosh", "macroman", "xmacroman": .macOSRoman
    default: nil
    }
  }

  /// Only known names, so that a file cannot make the system load just any converter.
  private static func systemName(of name: String) -> String? {
    let (family, number) = (name.prefix { !$0.isNumber }, name.drop { !$0.isNumber })
    if family == "iso", number.hasPrefix("8859"), let part = Int(number.dropFirst(4)), (2...16).contains(part) {
      return "ISO-8859-\(part)"
    }
    if family == "windows" || family == "cp", let page = Int(number), page == 874 || (1250...1258).contains(page) {
      return "CP\(page)"
    }
    // Windows's supersets, since files that name these mostly hold them.
    return [
      "latin2": "ISO-8859-2", "latin9": "ISO-8859-15", "koi8r": "KOI8-R", "koi8u": "KOI8-U", "shiftjis": "CP932",
      "windows31j": "CP932", "eucjp": "EUC-JP", "gb2312": "GB18030", "gbk": "GB18030", "gb18030": "GB18030",
      "big5": "CP950", "euckr": "CP949",
    ][name]
  }

  #if canImport(Darwin)
    private static func convert(_ bytes: ByteView, from name: String) throws -> Data? {
      let encoding = CFStringConvertIANACharSetNameToEncoding(name as CFString)
      guard encoding != kCFStringEncodingInvalidId else { throw problem("is not installed", with: name) }
      let text = NSString(data: bytes.data, encoding: CFStringConvertEncodingToNSStringEncoding(encoding))
      return text.map { Data(($0 as String).utf8) }
    }
  #else
    private static func convert(_ bytes: ByteView, from name: String) throws -> Data? {
      guard let converter = iconv_open("UTF-8", name), Int(bitPattern: converter) != -1 else {
        throw problem("is not installed", with: name)
      }
      defer { iconv_close(converter) }
      var source: UnsafeMutablePointer<CChar>? = .init(mutating: bytes.base.assumingMemoryBound(to: CChar.self))
      var unread = bytes.count
      var output = Buffer<UInt8>()
      // No byte of these encodings stands for more than three of UTF-8.
      output.append(upTo: 3 * bytes.count) { start in
        var target: UnsafeMutablePointer<CChar>? = UnsafeMutableRawPointer(start).assumingMemoryBound(to: CChar.self)
        var room = 3 * bytes.count
        // A failure leaves bytes unread. The second call gives out a letter that was held back for its accent.
        iconv(converter, &source, &unread, &target, &room)
        iconv(converter, nil, nil, &target, &room)
        return 3 * bytes.count - room
      }
      return unread == 0 ? output.takeData() : nil
    }
  #endif

  private static func problem(_ text: String, with name: String) -> ArchiveError {
    ArchiveError(.corrupt, "the declared encoding \(name) \(text)", remedy: "Save the file as UTF-8.")
  }
}
