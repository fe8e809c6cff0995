// Workers that share a job list and a tally. Start any number of copies, on lmdb: or, across hosts, on postgres:.
import ArchiveKit

@Archivable struct Job {
  var text: String
  var worker: String?
}

func work(as worker: String, on archives: Archives) async throws -> Int {
  let jobs = archives.collection("jobs", of: Job.self)
  var finished = 0
  for key in try await jobs.keys().shuffled() {
    // The update is atomic, so exactly one worker ends up with each job.
    let job = try await jobs.update(forKey: key) { Job(text: $0?.text ?? "", worker: $0?.worker ?? worker) }
    guard job.worker == worker else { continue }
    try await archives.update(Int.self, forKey: "words") { ($0 ?? 0) + job.text.split(separator: " ").count }
    finished += 1
  }
  return finished
}

@main enum Service {
  static func main() async throws {
    let archives = try Archives.fromEnvironment(default: "lmdb:service-example")
    for number in 0..<40 {
      do {
        try await archives.collection("jobs", of: Job.self).save(
          Job(text: "count these three"), forKey: "\(number)", if: .absent)
      } catch let error as ArchiveError where error.kind == .conflict {
        continue  // Another instance has queued it.
      }
    }

    let finished = try await withThrowingTaskGroup(of: Int.self) { group in
      for _ in 0..<8 { group.addTask { try await work(as: UUID().uuidString, on: archives) } }
      var total = 0
      for try await count in group { total += count }
      return total
    }
    print(
      "This instance did \(finished) jobs; all instances counted \(try await archives.load(Int.self, forKey: "words") ?? 0) words"
    )
  }
}
