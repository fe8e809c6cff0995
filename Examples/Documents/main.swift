// A notebook app's documents: one plain archive file each, which other tools can open too.
import FileBackend

@Archivable final class Notebook {
  var title = ""
  var pages: [Page] = []
}

@Archivable final class Page {
  var text = ""
  var edited = Date()
  weak var notebook: Notebook?
}

// Importing FileBackend instead of ArchiveKit links only this backend, so the call has to list it.
let url = CommandLine.arguments.dropFirst().first ?? "documents:ArchiveKit Notebooks"
let documents = try Archives(url: url, backends: [.file, .documents])

let notebook = try documents.load(Notebook.self, forKey: "Trip.notebook") ?? Notebook()
notebook.title = "Trip to Lisbon"
let page = Page()
page.text = "Day \(notebook.pages.count + 1)"
page.notebook = notebook
notebook.pages.append(page)
try documents.save(notebook, forKey: "Trip.notebook")

for name in try documents.keys() {
  guard let opened = try documents.load(Notebook.self, forKey: name) else { continue }
  let isLinked = opened.pages.allSatisfy { $0.notebook === opened }
  print("\(name): \"\(opened.title)\", \(opened.pages.count) page(s), pages point back to it: \(isLinked)")
}
