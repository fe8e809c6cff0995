// A program for release 1.1, which scripts/test-upgrade builds against that release. Usage: ReleasedWriter URL [list|count]
//
// It saves one number after another, and prints each that was acknowledged. It ends after 50 refusals. With `list`, it
// only prints what one of its indexes has. With `count`, it counts in a store without reserved records.
import ArchiveKit

let archives = try Archives(url: CommandLine.arguments[1])
if CommandLine.arguments.last == "count" {
  for round in 0..<300 {
    try archives.update(Int.self, forKey: "counter") { ($0 ?? 0) + 1 }
    try archives.transaction { try $0.save(0, forKey: "log:\($0.count(prefix: "log:"))") }
    if round == 0 { try FileHandle.standardOutput.write(contentsOf: Data("running\n".utf8)) }
  }
  exit(0)
}
let byValue = ArchiveIndex<Int, Int>("value", unique: true) { $0 }
let numbers = archives.collection("numbers", of: Int.self).indexed(by: byValue)
  .indexed(by: ArchiveIndex<Int, Int>("remainder") { $0 % 7 })
if CommandLine.arguments.last == "list" {
  for entry in try numbers.entries(by: byValue) { print(entry.value) }
  exit(0)
}
try archives.batch { batch in
  for number in 0..<200 { try batch.save(number, forKey: "\(number)", in: numbers, expiresIn: .seconds(3600)) }
}
var refusals = 0
for number in 200... {
  guard refusals < 50 else { break }
  let line: String
  do {
    try numbers.save(number, forKey: "\(number)", expiresIn: .seconds(3600))
    line = "\(number)"
  } catch let error as ArchiveError {
    line = error.kind == .tooNew ? "refused" : "\(error)"
    refusals += 1
  }
  try FileHandle.standardOutput.write(contentsOf: Data((line + "\n").utf8))
}
