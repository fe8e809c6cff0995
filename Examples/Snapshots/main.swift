// Big, repetitive snapshots of a simulation, compressed on their way to disk.
import FileBackend
import ZlibBackend

@Archivable struct Snapshot {
  var step = 0
  var cells = [UInt8](repeating: 0, count: 100_000)
}

let url = CommandLine.arguments.dropFirst().first ?? "zlib:snapshots-example?level=9"
let snapshots = try Archives(url: url, backends: [.file, .zlib])

var world =
  try snapshots.keys(prefix: "step-").last.flatMap { try snapshots.load(Snapshot.self, forKey: $0) } ?? Snapshot()
for _ in 0..<3 {
  world.step += 1
  for index in stride(from: 0, to: world.cells.count, by: world.step + 6) { world.cells[index] &+= 1 }
  try snapshots.save(world, forKey: String(format: "step-%06d", world.step))
}
print("Saved up to step \(world.step); each snapshot is \(try Archiver().encode(world).count) bytes before compression")
