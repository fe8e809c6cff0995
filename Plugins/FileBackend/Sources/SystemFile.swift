import ArchiveBackendKit

/// A kind of file that macOS creates in folders by itself, and that the store must not list as a key.
enum SystemFile {
  /// `.DS_Store`, with the Finder's view of the folder.
  case finderSettings
  /// `._NAME`, with the attributes of a file on a volume that cannot hold them.
  case attributes
  /// `.NAME.icloud`, which stands for a file that has not been downloaded.
  case placeholder

  /// The kind of system file that has names like `name`, or nil for an ordinary name.
  init?(name: String) {
    guard name.utf8.first == UInt8(ascii: ".") else { return nil }
    if name == ".DS_Store" {
      self = .finderSettings
    } else if name.hasPrefix("._") {
      self = .attributes
    } else if name.hasSuffix(".icloud") {
      self = .placeholder
    } else {
      return nil
    }
  }

  /// The kind of an existing file, judged by its name and its contents, or nil if it is not a system file.
  ///
  /// The contents matter because stores of earlier releases can have values under such names.
  init?(name: String, in directory: String) throws {
    guard let kind = SystemFile(name: name), case let path = directory + "/" + name,
      try FileStatus(of: path, followingLinks: false)?.isRegular == true
    else { return nil }
    // The Finder's files may be unreadable, if they belong to another user who has merely looked at the folder.
    let start = access(path, R_OK) == 0 ? try OpenFile.reading(path)?.read(4096) ?? Data() : Data()
    // A real `._` file starts with the magic number of the AppleDouble format.
    let isValue =
      kind == .attributes
      ? !start.isEmpty && !start.starts(with: [0, 5, 0x16, 7])
      : [.zlib, .encrypted].contains(DataFormat(detecting: start)) || start.range(of: Data("$archiver".utf8)) != nil
    guard !isValue else { return nil }
    self = kind
  }
}
