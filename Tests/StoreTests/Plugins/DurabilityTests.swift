import TestSupport
import Testing

/// The library that makes system calls fail, built once.
let faultLibrary = Result {
  let library = try Scratch()["faults.so"]
  try Child(["clang", "-shared", "-fPIC", "-o", library, repository + "/Tests/Support/faults.c"]).succeed()
  return library
}

@Suite(.enabled(if: Machine.isLinux, "Needs LD_PRELOAD")) struct DurabilityTests {
  /// The conformance suite checks what each failure leaves behind. The built-in backends promise more than it asks for.
  @Test(arguments: Schemes.plain, ["single", "batch"])
  func aFailureNamesItsCauseAndLeavesTheHandleUsable(scheme: String, job: String) throws {
    var failureCount = 0
    for step in 1... {
      let scratch = try Scratch()
      let url = scratch.url(scheme)
      if job == "batch" { try Worker.start(job, url, 1).succeed() }
      let code = [ENOSPC, EACCES][step % 2]
      let faults = [
        "LD_PRELOAD": try faultLibrary.get(), "FAULT_FOLDER": scratch.path, "FAULT_STEP": "\(step)",
        "FAULT_ERRNO": "\(code)",
      ]
      // After a failure, the worker saves through the same handle.
      let outcome = try Worker.start(job, url, 2, environment: faults).succeed()
      guard outcome.errors.hasPrefix("injected") else { break }
      #expect(try Archives(url: url).verify().damaged.isEmpty)
      guard outcome.text != "saved\n" else { continue }
      failureCount += 1
      // Where SQLite cannot open a file, it tries again to read it, and reports what comes of that.
      let isRetold = scheme == "sqlite" && outcome.errors.hasPrefix("injected into open")
      #expect(isRetold || outcome.text.contains("(code \(code))"), "\(outcome)")
    }
    #expect(failureCount >= 4)
  }
}
