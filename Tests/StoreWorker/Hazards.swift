// What a process does to itself in order to meet a hazard.
import TestSupport

func becomeNobody() {
  guard setgid(65534) == 0, setuid(65534) == 0 else { exit(2) }
}

/// What the system can limit for a process.
enum Resource {
  case fileSize, addressSpace, threads

  /// Returns whether the system has accepted the limit.
  @discardableResult
  func limit(to amount: Int) -> Bool {
    var limit = rlimit(rlim_cur: rlim_t(amount), rlim_max: rlim_t(amount))
    #if canImport(Darwin)
      let code = self == .fileSize ? RLIMIT_FSIZE : self == .addressSpace ? RLIMIT_AS : RLIMIT_NPROC
      return setrlimit(code, &limit) == 0
    #else
      let code = self == .fileSize ? RLIMIT_FSIZE : self == .addressSpace ? RLIMIT_AS : __RLIMIT_NPROC
      return setrlimit(__rlimit_resource_t(code.rawValue), &limit) == 0
    #endif
  }
}

func die(whenAFileExceeds size: Int) {
  Resource.fileSize.limit(to: size)
  signal(SIGXFSZ) { _ in raise(SIGKILL) }
}

/// Returns how many of the values load again.
func saveInThreads(_ count: Int, to archives: Archives) throws -> Int {
  try inThreads(8) { thread in
    for number in 0..<count { try archives.save(number, forKey: "\(thread) \(number)") }
  }
  return try archives.entries(Int.self).count
}

func exitWhileSaving(to archives: Archives) -> Never {
  // Another library's clean-up, which takes a moment.
  atexit { usleep(50_000) }
  for thread in 0..<4 {
    Thread.detachNewThread { while true { _ = failure { try archives.save(0, forKey: "\(thread)") } } }
  }
  usleep(50_000)
  exit(0)
}

private let delaysWiping = ProcessInfo.processInfo.environment["DELAY_WIPING"] != nil

/// Stands in for libcrypto's function, whose writes the thread sanitizer cannot see. The delay widens a race.
@_cdecl("OPENSSL_cleanse") public func wipe(_ bytes: UnsafeMutableRawPointer, _ count: Int) {
  if delaysWiping, Int.random(in: 0..<16) == 0 { usleep(1) }
  // Nor does it see those of `memset`.
  let start = bytes.assumingMemoryBound(to: UInt8.self)
  for offset in 0..<count { start[offset] = 0 }
}
