// An app's notes in one SQLite file, found by tag. It needs the package trait SQLite.
import SQLiteBackend

@Archivable struct Note {
  var text: String
  var tags: [String]
}

#if SQLite
  let archives = try Archives(
    url: CommandLine.arguments.dropFirst().first ?? "sqlite:notes-example.db", backends: [.sqlite])
  let byTag = ArchiveIndex<Note, String>("tag") { $0.tags }
  let notes = archives.collection("notes", of: Note.self).indexed(by: byTag)

  try archives.batch { batch in
    try batch.save(Note(text: "Buy flour", tags: ["home", "shopping"]), forKey: "1", in: notes)
    try batch.save(Note(text: "Send the report", tags: ["work"]), forKey: "2", in: notes)
    try batch.save(Note(text: "Mend the gate", tags: ["home"]), forKey: "3", in: notes)
  }
  print("At home: \(try notes.entries(where: byTag, equals: "home").map(\.value.text).joined(separator: ", "))")
#else
  print("Build this with --traits SQLite.")
#endif
