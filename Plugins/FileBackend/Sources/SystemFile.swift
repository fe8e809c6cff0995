import ArchiveBackendKit

/// A file that a Mac leaves in a folder by itself.
enum SystemFile {
  /// `.DS_Store`, with the Finder's view of the folder.
  case finderSettings
  /// `._NAME`, with the attributes of a file on a volume that cannot hold them.
  case attributes
  /// `.NAME.icloud`, which stands for a file that has not been downloaded.
  case placeholder

  /// What a file of this name would be.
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

  /// Goes by the contents too, since stores of earlier releases can have values under such names.
  init?(name: String, in directory: String) throws {
    guard let kind = SystemFile(name: name), case let path = directory + "/" + name,
      try FileStatus(of: path, followingLinks: false)?.isRegular == true
    else { return nil }
    // The Finder's files can be private to another user, who has merely looked at the folder.
    let start = access(path, R_OK) == 0 ? try OpenFile.reading(path)?.read(4096) ?? Data() : Data()
    let isValue =
      kind == .attributes
      ? !start.isEmpty && !start.starts(with: [0, 5, 0x16, 7])
      : [.zlib, .encrypted].contains(DataFormat(detecting: start)) || start.range(of: Data("$archiver".utf8)) != nil
    guard !isValue else { return nil }
    self = kind
  }
}
