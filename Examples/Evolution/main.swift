// One Contact through three releases of an app. Each reads what the earlier ones wrote.
import KeyedArchive

enum Release1 {
  @Archivable struct Contact {
    var name: String
    var phone: String
    var age: Int
  }
}

enum Release2 {
  @Archivable struct Contact {
    var name: String
    var phone: String
    var age: Int
    var isFavorite = false
  }
}

enum Release3 {
  @Archivable struct Contact {
    var name: String
    var phone: String
    var age: Int
    var isFavorite = false
    var tags: [String] = []
  }
}

let archives = try [
  Archiver().encode(Release1.Contact(name: "Ana", phone: "555-1", age: 31)),
  Archiver().encode(Release2.Contact(name: "Ben", phone: "555-2", age: 42, isFavorite: true)),
  Archiver().encode(Release3.Contact(name: "Cho", phone: "555-3", age: 53, tags: ["work"])),
]
print("Release 1 reads", try archives.prefix(1).map { try Unarchiver().decode(Release1.Contact.self, from: $0).name })
print(
  "Release 2 reads", try archives.prefix(2).map { try Unarchiver().decode(Release2.Contact.self, from: $0).isFavorite })
print("Release 3 reads", try archives.map { try Unarchiver().decode(Release3.Contact.self, from: $0).tags })

// An attacker changes the class name in an archive. The unarchiver refuses it, since the model has no such class.
var graph = try ArchiveGraph(data: archives[0])
for id in graph.objectIDs {
  guard case .object(var object) = try graph.node(.uid(id)) else { continue }
  object.className = "ShellCommand"
  try graph.replace(id, with: .object(object))
}
do {
  _ = try Unarchiver().decode(Release3.Contact.self, from: graph.encoded(as: .binary))
  fatalError("The swapped class was accepted")
} catch let error as ArchiveError where error.kind == .disallowedClass {
  print("Refused: \(error)")
}
