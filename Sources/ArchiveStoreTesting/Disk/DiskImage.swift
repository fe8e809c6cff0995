import StoreSupport

/// What a folder holds at one moment, or would hold after a crash.
struct DiskImage: Hashable, Sendable {
  enum Item: Hashable {
    case directory
    case file(Data)
    case link(to: String)
  }

  /// The files, directories and links, by their paths relative to the folder.
  var items: [String: Item] = [:]

  /// Returns the image that results if the write which led from `earlier` to this image stops half way.
  ///
  /// Returns nil if the write changed fewer than two pages, and so cannot be torn.
  func torn(since earlier: DiskImage, inFile path: String) -> DiskImage? {
    guard case .file(let new) = items[path], case .file(let old) = earlier.items[path] else { return nil }
    // The system copies a write page by page, and a kill can come between two of them.
    let pageSize = 4096
    let changedPages = stride(from: 0, to: new.count, by: pageSize).filter {
      new.dropFirst($0).prefix(pageSize) != old.dropFirst($0).prefix(pageSize)
    }
    guard changedPages.count > 1 else { return nil }
    let cut = changedPages[changedPages.count / 2]
    var image = self
    image.items[path] = .file(new.prefix(cut) + old.dropFirst(cut))
    return image
  }

  /// Creates the image's items in an empty folder.
  func write(to folder: String) throws {
    // In this order, each directory comes before what is in it.
    for (path, item) in items.sorted(by: { $0.key.precedesInBytes($1.key) }) {
      let target = folder + "/" + path
      switch item {
      case .directory: try systemCall("create \(target)") { mkdir(target, 0o700) }
      case .file(let contents): try OpenFile(creating: target, mustBeNew: true).append(contents)
      case .link(let destination): try systemCall("create \(target)") { symlink(destination, target) }
      }
    }
  }
}
