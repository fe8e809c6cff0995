// The other process in tests. Usage: StoreWorker JOB URL [NUMBER]
import TestSupport

let (job, url) = (CommandLine.arguments[1], CommandLine.arguments[2])
let number = CommandLine.arguments.dropFirst(3).first.flatMap(Int.init) ?? 0

@Archivable struct Tag: Hashable { var id: Int }

func report(_ text: String) throws { try FileHandle.standardOutput.write(contentsOf: Data((text + "\n").utf8)) }

/// The round, padded to several pages so that a torn write would show.
func value(_ round: Int) -> [String] { ["\(round)", String(repeating: "\(round % 10)", count: 9000)] }

func writeBatch(_ round: Int, to archives: Archives) throws {
  try archives.batch { batch in
    for key in ["a", "b/hashed", "c"] { try batch.save(value(round), forKey: key) }
    try batch.save(round, forKey: "only-\(round)")
    batch.remove(forKey: "only-\(round - 1)")
  }
}

let archives = try Archives(url: url)
switch job {
case "count":
  for _ in 0..<number { try archives.update(Int.self, forKey: "counter") { ($0 ?? 0) + 1 } }
case "reopen":
  for _ in 0..<number { try report("\(try Archives(url: url).keys().count)") }
case "write-forever":
  for round in number... {
    try writeBatch(round, to: archives)
    try archives.save(value(round), forKey: "single")
    try report("\(round)")
  }
case "batch", "single":
  // The second attempt shows that the same open store is usable after a failure.
  do {
    try job == "batch" ? writeBatch(number, to: archives) : archives.save(value(number), forKey: "single")
    try report("saved")
  } catch let error as ArchiveError {
    try report("\(error)")
    try archives.save(true, forKey: "afterwards")
  }
case "grow":
  for index in 0..<number {
    try archives.saveData(Data(repeating: UInt8(index), count: 8 << 20), forKey: "big-\(index)")
  }
case "hold":
  try report("\(try archives.keys().count)")
  sleep(600)
case "cases":
  for key in ["Name", "name", "NAME"] { try archives.save(key, forKey: key) }
  try archives.remove(forKey: "Name")
  try archives.save("again", forKey: "name")
  for key in try archives.keys() + ["Name"] {
    try report("\(key)=\(try archives.load(String.self, forKey: key) ?? "nil")")
  }
case "user-defaults":
  let defaults = UserDefaults(suiteName: "com.example.shared")
  try report("\(try defaults?.data(forKey: "ours").map { try Unarchiver().decode([Int].self, from: $0) } ?? [])")
  defaults?.set("hello", forKey: "text")
  defaults?.set(7, forKey: "number")
  defaults?.set(["width": 3], forKey: "table")
  _ = defaults?.synchronize()
case "fixture": try Fixture.write(to: archives)
case "hashed":
  let table = Dictionary(uniqueKeysWithValues: (0..<20).map { (Tag(id: $0), Set((0..<9).map { "\($0)" })) })
  try FileHandle.standardOutput.write(contentsOf: Archiver().encode(table))
default: fatalError("Unknown job")
}
