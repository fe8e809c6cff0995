import Foundation

/// What the tests may do on the machine that runs them.
package enum Machine {
  package static let hasThreadSanitizer = ProcessInfo.processInfo.environment["TSAN_OPTIONS"] != nil

  /// The number in an environment variable.
  package static func number(_ variable: String) -> Int? {
    ProcessInfo.processInfo.environment[variable].flatMap(Int.init)
  }

  /// Some tests look into `/proc`, or drive tools that only Linux has.
  package static let isLinux = FileManager.default.fileExists(atPath: "/proc/self/fdinfo")
  /// Whether the volume of the temporary folder ignores case, as a Mac's does by default.
  package static let foldsCase = FileManager.default.fileExists(atPath: NSTemporaryDirectory().uppercased())
  package static let isRoot = getuid() == 0
  package static let mayUnshare = (try? Child.run("unshare", "-mpf", "true").status) == 0

  /// On Apple's platforms LMDB's write lock is a semaphore, which stays taken until all programs have closed the store.
  package static func freesLockOfKilledWriter(scheme: String) -> Bool { isLinux || !scheme.hasSuffix("lmdb") }
}

extension Scratch {
  /// Runs a script in this folder, and returns the lines that it prints. In it, `$WORKER` is `StoreWorker`.
  @discardableResult
  package func shell(_ script: String) throws -> [String] { try run([], script) }

  /// Runs a script for which this folder is an empty disk of a size such as `600k`.
  package func shell(onDiskOf size: String, _ script: String) throws -> [String] {
    try run(["unshare", "-m"], "mount -t tmpfs -o size=\(size) none '\(path)'; cd '\(path)'; " + script)
  }

  /// The files in this folder, at any depth, that hold a text. Another process looks, so no lock of ours is touched.
  package func files(holding text: String) throws -> [String] {
    try shell("grep -rlaF -e '\(text)' . || test $? = 1")
  }

  private func run(_ prefix: [String], _ script: String) throws -> [String] {
    let command = prefix + ["sh", "-ec", "cd '\(path)'; " + script]
    return try Child(command, environment: ["WORKER": Child.product("StoreWorker")]).succeed().lines
  }
}
