/// The promises that a run of ``StoreConformance`` checked, and those that it left out.
///
/// Print the report to see what is left for your own tests.
public struct ConformanceReport: Sendable, CustomStringConvertible {
  /// The names of the promises whose checks passed.
  public internal(set) var passed: [String] = []
  /// What the run did not check. Each entry is the name of one or more promises, a colon and the reason.
  public internal(set) var notChecked: [String] = []

  /// The passed and the unchecked promises, as text for people. Promises left out for the same reason share a line.
  public var description: String {
    let entries = notChecked.map { $0.split(separator: ": ", maxSplits: 1) }
    var lines = ["Passed: " + (passed.isEmpty ? "nothing" : passed.joined(separator: ", ")), "Not checked:"]
    var reasons = Set<Substring>()
    for case let reason? in entries.map(\.last) where reasons.insert(reason).inserted {
      let names = entries.filter { $0.last == reason }.map { $0[0] }
      lines.append("  \(names.joined(separator: ", ")): \(reason)")
    }
    return lines.joined(separator: "\n")
  }
}
