import Foundation

/// Converts text from the non-Unicode encodings that an XML declaration can name, using the system's `iconv`.
enum LegacyEncoding {
  /// Converts `bytes` to UTF-8 from the encoding `name`, which must be in lower case and without punctuation.
  static func utf8(of bytes: ByteView, declaredAs name: String) throws -> Data {
    guard let systemName = systemName(of: name) else { throw problem("is not supported", with: name) }
    guard let text = try convert(bytes, from: systemName) else { throw problem("does not fit the text", with: name) }
    guard systemName == "MACINTOSH" else { return text }
    // glibc's MacRoman table differs from Apple's in two characters: the increment sign and the Apple logo.
    return Data(text.replacing("\u{394}".utf8, with: "\u{2206}".utf8).replacing("\u{E01E}".utf8, with: "\u{F8FF}".utf8))
  }

  /// The `iconv` name of a declared encoding, or nil if it is not supported. Only listed names are passed on, so that a
  /// file cannot make the system load an arbitrary converter.
  private static func systemName(of name: String) -> String? {
    let family = name.prefix { !$0.isNumber }
    let number = name.drop { !$0.isNumber }
    if family == "iso", number.hasPrefix("8859"), let part = Int(number.dropFirst(4)), (1...16).contains(part) {
      return "ISO-8859-\(part)"
    }
    if family == "windows" || family == "cp", let page = Int(number), page == 874 || (1250...1258).contains(page) {
      return "CP\(page)"
    }
    // Shift JIS, GB 2312, Big5 and EUC-KR map to supersets, mostly Windows's, since files that declare them usually
    // contain the superset.
    return [
      "latin1": "ISO-8859-1", "l1": "ISO-8859-1", "macintosh": "MACINTOSH", "macroman": "MACINTOSH",
      "xmacroman": "MACINTOSH",
      "latin2": "ISO-8859-2", "latin9": "ISO-8859-15", "koi8r": "KOI8-R", "koi8u": "KOI8-U", "shiftjis": "CP932",
      "windows31j": "CP932", "eucjp": "EUC-JP", "gb2312": "GB18030", "gbk": "GB18030", "gb18030": "GB18030",
      "big5": "CP950", "euckr": "CP949",
    ][name]
  }

  private static func convert(_ bytes: ByteView, from name: String) throws -> Data? {
    guard let converter = iconv_open("UTF-8", name), Int(bitPattern: converter) != -1 else {
      throw problem("is not installed", with: name)
    }
    defer { iconv_close(converter) }
    var source: UnsafeMutablePointer<CChar>? = .init(mutating: bytes.base.assumingMemoryBound(to: CChar.self))
    var unread = bytes.count
    var output = Buffer<UInt8>()
    // One byte in these encodings becomes at most three bytes of UTF-8.
    output.append(upTo: 3 * bytes.count) { start in
      var target: UnsafeMutablePointer<CChar>? = UnsafeMutableRawPointer(start).assumingMemoryBound(to: CChar.self)
      var room = 3 * bytes.count
      // A failure shows as bytes left unread. The second call flushes a last letter that the converter held back in
      // case a combining accent followed.
      iconv(converter, &source, &unread, &target, &room)
      iconv(converter, nil, nil, &target, &room)
      return 3 * bytes.count - room
    }
    return unread == 0 ? output.takeData() : nil
  }

  private static func problem(_ text: String, with name: String) -> ArchiveError {
    ArchiveError(.corrupt, "the declared encoding \(name) \(text)", remedy: "Save the file as UTF-8.")
  }
}
