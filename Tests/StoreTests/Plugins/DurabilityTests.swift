import TestSupport
import Testing

/// The library that makes system calls fail, built once.
let faultLibrary = Result {
  let library = try Scratch()["faults.so"]
  try Child(["clang", "-shared", "-fPIC", "-o", library, repository + "/Tests/Support/faults.c"]).succeed()
  return library
}

@Suite struct DurabilityTests {
  @Test(arguments: Schemes.persistent)
  func fourProcessesLoseNoUpdate(scheme: String) throws {
    #expect(try Worker.countInFourProcesses(Scratch().url(scheme)) == 2000)
  }

  @Test(arguments: Schemes.persistent)
  func killedWritersLoseNothing(scheme: String) throws {
    let scratch = try Scratch()
    try Worker.killWriters(
      ProcessInfo.processInfo.environment["ARCHIVEKIT_KILLS"].flatMap(Int.init) ?? 24, url: scratch.url(scheme))
    let archives = try Archives(url: scratch.url(scheme))
    try archives.save(0, forKey: "afterwards")
    #expect(try archives.verify().soundCount == 6)
    if scheme.hasSuffix("file") {
      #expect(try Child.run("find", scratch["store/.archivekit/tmp"], "-type", "f").lines == [])
    }
  }

  /// An error number of zero kills the writer at that step.
  @Test(arguments: Schemes.persistent, [ENOSPC, EIO, EACCES, 0])
  func aFailureAtEachStep(scheme: String, code: Int32) throws {
    for (job, isNew) in [("single", true), ("single", false), ("batch", false)] {
      var failures = 0
      for step in 1... {
        let scratch = try Scratch()
        let url = scratch.url(scheme)
        if !isNew { try Worker.start(job, url, 1).succeed() }
        let faults = [
          "LD_PRELOAD": try faultLibrary.get(), "FAULT_FOLDER": scratch.path, "FAULT_STEP": "\(step)",
          "FAULT_ERRNO": "\(code)",
        ]
        let outcome = try Worker.start(job, url, 2, environment: faults).wait()
        guard outcome.errors.hasPrefix("injected") else { break }
        let archives = try Archives(url: url)
        let round =
          try (job == "batch" ? Worker.batchRound(in: archives) : Worker.round(of: "single", in: archives)) ?? 1
        let possible = outcome.text == "saved\n" ? [2] : outcome.text.hasPrefix("storage failure") ? [1] : [1, 2]
        #expect(possible.contains(round) && outcome.status == (code == 0 ? 128 + SIGKILL : 0), "\(job): \(outcome)")
        if outcome.text != "saved\n" { failures += 1 }
        // Where SQLite cannot open a file, it tries again to read it, and reports what comes of that.
        let isRetold = scheme.hasSuffix("sqlite") && outcome.errors.hasPrefix("injected into open")
        if code != 0, outcome.text != "saved\n", !isRetold {
          #expect(outcome.text.contains("(code \(code))"), "\(outcome)")
        }
        try archives.save(3, forKey: "a")
        #expect(try archives.load(Int.self, forKey: "a") == 3 && archives.verify().damaged.isEmpty)
      }
      #expect(failures >= 4)
    }
  }
}
