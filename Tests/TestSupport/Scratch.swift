import ArchiveKit
import StoreSupport

/// A temporary folder. It is removed when the process ends, so that no store loses it early.
package struct Scratch: Sendable {
  package let path = root + "/" + String(UInt64.random(in: 0 ... .max), radix: 36)

  private static let root: String = {
    atexit { try? FileManager.default.removeItem(atPath: Scratch.root) }
    // On macOS the way to this folder leads through a link, and a child would spell its working directory differently.
    let folder = (try? Files.realPath(NSTemporaryDirectory())).map { $0 + "/" } ?? NSTemporaryDirectory()
    return folder + "archivekit-\(UInt32.random(in: 0 ... .max))"
  }()

  package init() throws { try FileManager.default.createDirectory(atPath: path, withIntermediateDirectories: true) }

  package subscript(name: String) -> String { path + "/" + name }

  @discardableResult
  package func write(_ data: Data, to name: String) throws -> String {
    let file = URL(filePath: self[name])
    try FileManager.default.createDirectory(at: file.deletingLastPathComponent(), withIntermediateDirectories: true)
    try data.write(to: file)
    return self[name]
  }

  package func read(_ name: String) throws -> Data { try Data(contentsOf: URL(filePath: self[name])) }

  package func permissions(of name: String) throws -> Int? {
    try FileManager.default.attributesOfItem(atPath: self[name])[.posixPermissions] as? Int
  }

  package func names(in folder: String = "") throws -> [String] {
    try FileManager.default.contentsOfDirectory(atPath: self[folder]).sorted()
  }

  /// The URL of a store in this folder, for a scheme such as `zlib+lmdb`. An encrypted one uses the file `keys`.
  package func url(_ scheme: String, name: String = "store", options: String = "") -> String {
    let options = options + (scheme.contains("encrypted") ? "&keyfile=" + self["keys"] : "")
    if scheme.contains("encrypted"), access(self["keys"], F_OK) != 0 {
      _ = FileManager.default.createFile(atPath: self["keys"], contents: Data(Fixture.keyLine))
    }
    if scheme.hasSuffix("memory") { return "\(scheme):?\(options)" }
    return scheme.hasSuffix("defaults")
      ? "\(scheme):\(name)?directory=\(path)&\(options)" : "\(scheme)://\(self[name])?\(options)"
  }
}

package enum Schemes {
  package static let plain =
    ["file", "defaults", "lmdb"] + BackendRegistry.standard.backends.map(\.scheme).filter { $0 == "sqlite" }
  package static let persistent = plain + plain.map { "zlib+" + $0 }
  package static let all = persistent + ["memory", "zlib+memory"]
}
