import ArchiveKit
import References

/// Times several closures, and returns the median seconds per call of each.
///
/// Each sample repeats a closure for about 50 ms, or runs a slower one once. The closures take turns, so that changes
/// in the machine's load affect them all alike.
func race(_ contenders: () throws -> Void..., seconds budget: Double = 1.5) throws -> [Double] {
  func time(_ work: () throws -> Void, times: Int) rethrows -> Double {
    try ContinuousClock().measure { for _ in 0..<times { try work() } } / .seconds(times)
  }
  let first = try contenders.map { try time($0, times: 1) }
  let repeats = try zip(contenders, first).map { $1 > 0.05 ? 1 : max(1, Int(0.05 / (try time($0, times: 5) + 1e-7))) }
  var samples = first.map { _ in [Double]() }
  let deadline = ContinuousClock.now + .seconds(budget)
  for round in 0... {
    if round >= 5, .now > deadline { break }
    for index in contenders.indices {
      samples[index].append(try time(contenders[index], times: repeats[index]))
    }
  }
  return samples.map { $0.sorted()[$0.count / 2] }
}

/// Runs `work`, and returns the peak growth of the heap, and how much of it remains while the result is alive, in
/// bytes.
func heap<Result>(_ work: () throws -> Result) rethrows -> (peak: Int, result: Int) {
  heap_watch(1)
  let result = try work()
  heap_watch(0)
  return withExtendedLifetime(result) { (heap_peak(), heap_current()) }
}

func inParallel(_ threads: Int, _ work: @escaping @Sendable (Int) throws -> Void) {
  let group = DispatchGroup()
  for thread in 0..<threads {
    group.enter()
    Thread.detachNewThread {
      check((try? work(thread)) != nil)
      group.leave()
    }
  }
  group.wait()
}

/// Runs asynchronous work, and blocks until it ends.
func finish(_ work: @escaping @Sendable () async throws -> Void) {
  let done = DispatchSemaphore(value: 0)
  Task.detached {
    check((try? await work()) != nil)
    done.signal()
  }
  done.wait()
}

func check(_ condition: Bool, line: Int = #line, file: String = #fileID) {
  guard !condition else { return }
  print("A result is wrong at \(file):\(line)")
  exit(1)
}

/// Prints the Markdown tables of docs/performance.md. The targets are for contributors, and that page leaves them out.
enum Table {
  static func start(_ title: String, columns: String = "Case | ArchiveKit | Reference | Ratio | Target") {
    print(
      "\n### \(title)\n\n| \(columns) |\n|" + String(repeating: " --- |", count: columns.split(separator: "|").count))
  }

  static func row(_ cells: String...) {
    print("| " + cells.joined(separator: " | ") + " |")
    fflush(nil)
  }

  static func faster(
    _ title: String, _ ours: Double, than name: String, _ theirs: Double, atLeast target: Double? = nil
  ) {
    row(
      title, time(ours), "\(name) \(time(theirs))", "\(number(theirs / ours))× faster",
      verdict("≥", target) { theirs / ours >= $0 })
  }

  static func cost(
    _ title: String, _ ours: Double, over name: String, _ theirs: Double, atMost target: Double? = nil,
    unit: (Double) -> String = time
  ) {
    row(
      title, unit(ours), "\(name) \(unit(theirs))", "\(number(ours / theirs))×",
      verdict("≤", target) { ours / theirs <= $0 })
  }

  static func time(_ seconds: Double) -> String {
    seconds >= 1
      ? "\(number(seconds)) s" : seconds >= 1e-3 ? "\(number(seconds * 1e3)) ms" : "\(number(seconds * 1e6)) µs"
  }

  static func size(_ bytes: Double) -> String {
    bytes >= 1e6 ? "\(number(bytes / 1e6)) MB" : bytes >= 1e3 ? "\(number(bytes / 1e3)) kB" : "\(Int(bytes)) B"
  }

  static func number(_ value: Double) -> String {
    String(format: value >= 100 ? "%.0f" : value >= 10 ? "%.1f" : "%.2f", value)
  }

  static func verdict(_ sign: String, _ target: Double?, isMet: (Double) -> Bool) -> String {
    target.map { "\(sign) \(String(format: "%g", $0))" + (isMet($0) ? "" : " **missed**") } ?? ""
  }
}
