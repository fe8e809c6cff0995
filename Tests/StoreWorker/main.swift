// The other process in tests. Usage: StoreWorker JOB URL [NUMBER [PATH]]
import Simulation
import TestSupport

let job = CommandLine.arguments[1]
let url = CommandLine.arguments[2]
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
case "skip":
  for key in ["a", "b"] { try archives.save("no number", forKey: "numbers:" + key) }
  try report("\(try archives.collection("numbers", of: Int.self).query().entries().count)")
case "user-defaults":
  let defaults = UserDefaults(suiteName: "com.example.shared")
  try report("\(try defaults?.data(forKey: "ours").map { try Unarchiver().decode([Int].self, from: $0) } ?? [])")
  defaults?.set("hello", forKey: "text")
  defaults?.set(7, forKey: "number")
  defaults?.set(["width": 3], forKey: "table")
  _ = defaults?.synchronize()
case "simulate":
  let seed = UInt64(CommandLine.arguments[4]) ?? 0
  try ProcessRun(seed: seed).makeCalls(asClient: number, url: url, print: report)
case "stop-in-transaction":
  try archives.transaction { transaction in
    try transaction.update(Int.self, forKey: "n") { ($0 ?? 0) + 100 }
    raise(SIGSTOP)
  }
case "build-part-of-index":
  try archives.collection("numbers", of: Int.self).buildIndex(Worker.byRemainder) { doneCount in
    guard doneCount >= number else { return }
    try? report("\(doneCount)")
    // Otherwise a quick build would end before it is killed.
    sleep(600)
  }
case "transfer-forever":
  for round in number... {
    try Worker.transfer(round, in: archives)
    try report("\(round)")
  }
case "many": try archives.batch { for index in 0..<number { try $0.save(index, forKey: "\(index)") } }
case "hold-lock":
  try BackendRegistry.standard.openStore(url: url).applyExclusively { _ in
    try report("locked")
    sleep(600)
    return StoreBatch()
  }
case "one-oversized":
  let failures = try inThreads(5) { [archives] thread in
    (0..<(thread == 0 ? 20 : 400)).count { _ in
      (try? archives.saveData(Data(count: thread == 0 ? 8 << 20 : 9), forKey: "\(thread)")) == nil && thread > 0
    }
  }
  try report("\(failures.reduce(0, +))")
case "set": try archives.save(number, forKey: "n")
case "get": try report("\(try archives.load(Int.self, forKey: "n") ?? 0)")
case "from-environment": try report(failure { try Archives.fromEnvironment(default: url) }?.message ?? "opened")
case "save-bytes":
  try report(failure { try archives.saveData(Data(count: number), forKey: "bytes") }?.nativeCode ?? "no code")
case "back-up":
  // With a number, the system kills this process when a file passes that size.
  if number > 0 { die(whenAFileExceeds: number) }
  try archives.backup(to: CommandLine.arguments[4])
case "back-up-as-nobody":
  becomeNobody()
  for round in 0..<number { try Archives(url: url).backup(to: CommandLine.arguments[4] + "/\(round)") }
case "drop-root":
  becomeNobody()
  // Long enough for the key file to be looked at again.
  usleep(1_200_000)
  try archives.save(number, forKey: "n")
  try report("\(try archives.load(Int.self, forKey: "n") ?? 0)")
case "save-in-threads": try report("\(try saveInThreads(number, to: archives))")
case "exit-while-saving": exitWhileSaving(to: archives)
case "fill-cache":
  for index in 0..<60 { try archives.saveData(Data(count: 100 + index), forKey: "\(number)-\(index)") }
case "rival":
  for round in 0... {
    try archives.update(Int.self, forKey: "n") { ($0 ?? 0) + 1 }
    try archives.save(round, forKey: "item:\(round % 7)")
    if round == 0 { try report("running") }
  }
case "churn":
  var random = SeededGenerator(seed: 1)
  for round in 0... {
    try archives.batch { batch in
      for _ in 0..<50 { try batch.save(Data(count: random.below(3000)), forKey: "\(random.below(number))") }
    }
    if round == 0 { try report("running") }
  }
case "as-nobody":
  becomeNobody()
  let own = try Archives(url: url)
  if number > 0 { try own.save(number, forKey: "n") }
  try report("\(try own.snapshot { try $0.load(Int.self, forKey: "n") } ?? 0)")
case "look-as-nobody":
  becomeNobody()
  let own = try Archives(url: url)
  try report("\(try own.keys().count) \(try own.contains(key: "numbers:1"))")
case "small-address-space":
  // Without the limit, this would go on until the disk is full.
  guard Resource.addressSpace.limit(to: 600 << 20) else { exit(2) }
  var saved = 0
  while (try? archives.saveData(Data(count: 8 << 20), forKey: "\(saved)")) != nil { saved += 1 }
  try report("\(try saved > 4 && archives.keys().count == saved)")
case "no-threads":
  Task.detached { [archives] in
    guard setuid(65534) == 0 || getuid() != 0, Resource.threads.limit(to: 1) else { exit(2) }
    do { _ = try await archives.keys() } catch { print(error) }
    exit(0)
  }
  while true { pause() }
case "fill-disk":
  var saved = 0
  while (try? archives.saveData(Data(count: 3000), forKey: "\(saved)")) != nil { saved += 1 }
  for size in [4096, 1] { while (try? Data(count: size).write(to: URL(filePath: "filler-\(UUID())"))) != nil {} }
  let isWhole = try archives.keys().count == saved
  try archives.removeAll()
  try report("\(saved > 10) \(isWhole) \(try archives.keys().count)")
case "keep-records":
  let numbers = archives.collection("numbers", of: Int.self).indexed(by: Worker.byRemainder)
  try archives.batch { batch in
    for index in 0..<number { try batch.save(index, forKey: "\(index)", in: numbers, expiresIn: .seconds(3600)) }
  }
case "remove-with-records":
  try archives.remove(forKey: "numbers:\(number)")
  try report("\(try archives.count())")
case "remove-expired":
  archives.setClock { Date() + 7200 }
  try report("\(try archives.removeExpired())")
case "exchange-url":
  let defaults = UserDefaults(suiteName: "com.example.shared")
  try report(defaults?.url(forKey: "ours")?.absoluteString ?? "nil")
  defaults?.set(URL(filePath: "/srv/their notes.txt"), forKey: "theirs")
  _ = defaults?.synchronize()
case "read-preferences":
  let defaults = UserDefaults(suiteName: "com.example.shared")
  try report(
    "\(defaults?.bool(forKey: "flag") ?? false) \(defaults?.integer(forKey: "size") ?? 0) \(defaults?.stringArray(forKey: "names") ?? []) \(defaults?.data(forKey: "bytes")?.count ?? 0)"
  )
  defaults?.set(false, forKey: "flag")
  defaults?.set(2.5, forKey: "zoom")
  _ = defaults?.synchronize()
case "remove-nothing": try archives.remove(forKey: "absent")
case "fixture": try Fixture.write(to: archives)
case "records-fixture": try RecordsFixture.write(to: archives)
case "hashed":
  let table = Dictionary(uniqueKeysWithValues: (0..<20).map { (Tag(id: $0), Set((0..<9).map { "\($0)" })) })
  try FileHandle.standardOutput.write(contentsOf: Archiver().encode(table))
default: fatalError("Unknown job")
}
