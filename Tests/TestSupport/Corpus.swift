import ArchiveKit

/// Public files that others wrote. They are not part of the repository; tests that need them skip where they are absent.
package enum Corpus {
  package struct File: Sendable, CustomStringConvertible {
    package let description: String
    package let isKeyed: Bool
    package let encoding: String
    package let isReadByPlistlib: Bool
    package let isReadByPlutil: Bool

    package var path: String { folder + "/" + description }
    package var data: Data { get throws { try Corpus.data(description) } }
  }

  package static let folder =
    ProcessInfo.processInfo.environment["ARCHIVEKIT_CORPUS"] ?? repository + "/../shared/corpus"
  package static let isPresent = FileManager.default.fileExists(atPath: folder + "/MANIFEST.tsv")

  package static func files() throws -> [File] {
    guard isPresent else { return [] }
    return try String(decoding: data("MANIFEST.tsv"), as: UTF8.self).split(separator: "\n").dropFirst().map { line in
      let cells = line.split(separator: "\t", omittingEmptySubsequences: false).map(String.init)
      return File(
        description: cells[0], isKeyed: cells[1] == "keyed", encoding: cells[2], isReadByPlistlib: cells[8] == "ok",
        isReadByPlutil: cells[9] == "ok")
    }
  }

  /// Throws unless each keyed archive is stored, is found sound, and comes back the same from the store and a copy.
  package static func checkRoundTrip(through archives: Archives) throws {
    let keyed = try files().filter(\.isKeyed)
    try archives.batch { for file in keyed { try $0.saveData(file.data, forKey: file.description) } }
    let copy = try Archives(url: "memory:")
    let damaged = try archives.verify().damaged + archives.copy(to: copy).damaged
    guard damaged.isEmpty, !keyed.isEmpty else { throw Child.Failure(description: "\(damaged)") }
    for file in keyed {
      for store in [archives, copy] where try store.loadData(forKey: file.description) != file.data {
        throw Child.Failure(description: "\(file) has changed")
      }
    }
  }

  package static func data(_ name: String) throws -> Data { try Data(contentsOf: URL(filePath: folder + "/" + name)) }
}

package let repository = URL(filePath: #filePath + "/../../..").standardized.path
