@_exported import ArchiveCore

/// What a check of this module found. Any test framework reports a thrown error, so none is imported.
public struct TestFailure: Error, Sendable, CustomStringConvertible {
  /// One line for each broken promise.
  public let problems: [String]

  /// The problems, one to a line.
  public var description: String { problems.joined(separator: "\n") }
}

func require(_ condition: Bool, _ problem: @autoclosure () -> String) throws {
  guard condition else { throw TestFailure(problems: [problem()]) }
}
