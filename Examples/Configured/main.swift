// The same program on any backend: ARCHIVE_STORE_URL or ARCHIVE_STORE_CONFIG chooses it.
import ArchiveKit

@Archivable final class Contact {
  var name = ""
  var reports: [Contact] = []
  weak var manager: Contact?

  init(name: String) { self.name = name }
}

do {
  let archives = try Archives.fromEnvironment(default: "memory:")

  let priya = Contact(name: "Priya")
  let sam = Contact(name: "Sam")
  priya.reports = [sam]
  sam.manager = priya
  try archives.save(priya, forKey: "priya")

  let visits = try archives.update(Int.self, forKey: "visits") { ($0 ?? 0) + 1 }
  if let loaded = try archives.load(Contact.self, forKey: "priya"), let report = loaded.reports.first {
    print(
      "Visit \(visits): \(report.name) reports to \(report.manager?.name ?? "nobody"); keys: \(try archives.keys())")
  }
} catch {
  try FileHandle.standardError.write(contentsOf: Data("\(error)\n".utf8))
  exit(1)
}
