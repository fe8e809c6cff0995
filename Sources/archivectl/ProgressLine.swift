import ArchiveKit

/// The text that shows how far a long command is, how fast it goes and how long it will take.
struct ProgressLine {
  private var stage: String?
  /// The counts of about the last ten seconds. The rate is computed from these, so that work which an interrupted
  /// earlier run has done does not inflate it.
  private var samples: [(time: Duration, doneCount: Int)] = []

  mutating func text(stage: String, done: Int, of total: Int, at time: Duration) -> String {
    let previousStage = exchange(&self.stage, with: stage)
    if previousStage != stage { samples = [] }
    samples.append((time, done))
    while samples.count > 2, time - samples[1].time > .seconds(10) { samples.removeFirst() }
    let total = max(total, done)
    let counts = "\(stage): \(done) of \(total)"
    let seconds = (time - samples[0].time) / .seconds(1)
    guard seconds > 0, done > samples[0].doneCount else { return counts }
    let rate = Double(done - samples[0].doneCount) / seconds
    return counts + String(format: ", %.0f a second, ", rate) + Self.durationText(Double(total - done) / rate) + " left"
  }

  private static func durationText(_ seconds: Double) -> String {
    if seconds < 100 { return String(format: "%.0f s", seconds.rounded(.up)) }
    return seconds < 6000 ? String(format: "%.0f min", seconds / 60) : String(format: "%.1f h", seconds / 3600)
  }
}
