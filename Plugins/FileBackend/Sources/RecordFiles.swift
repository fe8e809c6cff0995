import ArchiveBackendKit

/// Maps the reserved records that are not packed to their files in `.archivekit/records`, for ``Folder``.
///
/// A file's name is the key without the reserved prefix, percent-escaped so that names stay distinct on any volume,
/// even a case-insensitive one. If that name is too long, the name is `~` and the key's SHA-256, and the file's content
/// starts with the key and a zero byte.
struct RecordFiles: Sendable {
  private static let plain = CharacterSet(charactersIn: "abcdefghijklmnopqrstuvwxyz0123456789-_")

  let path: String

  func file(of key: String) -> String { path + "/" + (name(of: key) ?? "~" + SHA256.hexDigest(of: key.utf8)) }

  func header(for key: String) -> Data { name(of: key) == nil ? Data(key.utf8) + [0] : Data() }

  func value(in file: String, forKey key: String) throws -> Data? {
    guard let data = try Files.contents(of: file, followingLinks: false, limits: ArchiveLimits().forKey(key)) else {
      return nil
    }
    let header = header(for: key)
    guard data.starts(with: header) else { throw ArchiveError(.corrupt, "\(file) is damaged") }
    return header.isEmpty ? data : Data(data.dropFirst(header.count))
  }

  func keys() throws -> [String] {
    try Files.names(in: path).compactMap { name in
      guard name.hasPrefix("~") else { return name.removingPercentEncoding.map { ReservedKey.prefix + $0 } }
      return try (OpenFile.reading(path + "/" + name)?.read(2048)).map {
        String(decoding: $0.prefix { $0 != 0 }, as: UTF8.self)
      }
    }.filter(ReservedKey.contains)
  }

  private func name(of key: String) -> String? {
    key.dropFirst().addingPercentEncoding(withAllowedCharacters: Self.plain).flatMap {
      (1...240).contains($0.utf8.count) ? $0 : nil
    }
  }
}
