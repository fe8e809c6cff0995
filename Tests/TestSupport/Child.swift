import Foundation

/// A child process whose output goes to files, so that it never blocks on a pipe.
package struct Child: Sendable {
  package struct Outcome: Sendable, CustomStringConvertible {
    /// The exit status, or 128 plus the signal.
    package let status: Int32
    package let data: Data
    package let errors: String

    package var text: String { String(decoding: data, as: UTF8.self) }
    package var lines: [String] { text.split(separator: "\n").map(String.init) }
    package var description: String { "status \(status): \(text.suffix(500)) \(errors.suffix(2000))" }
  }

  package struct Failure: Error {
    let description: String
  }

  package private(set) var identifier = pid_t()
  private let scratch: Scratch

  /// The path of a program that was built with the tests.
  package static func product(_ name: String) -> String {
    #if canImport(Darwin)
      // The tests are a bundle in the products' folder, which a program of the toolchain loads. For any other program,
      // the bundle is that folder itself.
      let bundle = Bundle(for: TestClock.self).bundleURL
      return (bundle.pathExtension == "xctest" ? bundle.deletingLastPathComponent() : bundle).path + "/" + name
    #else
      return URL(filePath: CommandLine.arguments[0]).deletingLastPathComponent().path + "/" + name
    #endif
  }

  package init(_ command: [String], input: Data = Data(), environment: [String: String] = [:]) throws {
    scratch = try Scratch()
    #if canImport(Darwin)
      var actions: posix_spawn_file_actions_t?
      var attributes: posix_spawnattr_t?
    #else
      var actions = posix_spawn_file_actions_t()
      var attributes = posix_spawnattr_t()
    #endif
    posix_spawn_file_actions_init(&actions)
    defer { posix_spawn_file_actions_destroy(&actions) }
    posix_spawn_file_actions_addopen(&actions, 0, try scratch.write(input, to: "in"), O_RDONLY, 0)
    posix_spawn_file_actions_addopen(&actions, 1, try scratch.write(Data(), to: "out"), O_WRONLY, 0)
    posix_spawn_file_actions_addopen(&actions, 2, try scratch.write(Data(), to: "errors"), O_WRONLY, 0)
    // Worker threads block signals, and a child would inherit that.
    var noSignals = sigset_t()
    posix_spawnattr_init(&attributes)
    defer { posix_spawnattr_destroy(&attributes) }
    posix_spawnattr_setsigmask(&attributes, &noSignals)
    posix_spawnattr_setflags(&attributes, Int16(POSIX_SPAWN_SETSIGMASK))
    let variables = ProcessInfo.processInfo.environment.merging(environment) { $1 }.map { strdup("\($0)=\($1)") }
    let words = command.map { strdup($0) }
    defer { for text in variables + words { free(text) } }
    let code = posix_spawnp(&identifier, command[0], &actions, &attributes, words + [nil], variables + [nil])
    guard code == 0 else { throw Failure(description: "could not start \(command[0]): errno \(code)") }
  }

  package static func run(_ command: String..., input: Data = Data(), environment: [String: String] = [:]) throws
    -> Outcome
  {
    try Child(command, input: input, environment: environment).wait()
  }

  package static func python(_ script: String, _ arguments: String..., input: Data = Data()) throws -> Outcome {
    try Child(["python3", "-c", "import sys, plistlib, zlib, gzip\n" + script] + arguments, input: input).succeed()
  }

  package func wait() throws -> Outcome {
    var status: Int32 = 0
    while waitpid(identifier, &status, 0) < 0, errno == EINTR {}
    return Outcome(
      status: status & 0x7F == 0 ? status >> 8 & 0xFF : 128 + status & 0x7F, data: try scratch.read("out"),
      errors: String(decoding: try scratch.read("errors"), as: UTF8.self))
  }

  @discardableResult
  package func succeed() throws -> Outcome {
    let outcome = try wait()
    guard outcome.status == 0 else { throw Failure(description: outcome.description) }
    return outcome
  }

  package var outputSoFar: String {
    get throws { String(decoding: try scratch.read("out"), as: UTF8.self) }
  }

  package func signal(_ number: Int32) { Foundation.kill(identifier, number) }

  /// Waits until a signal has stopped it. False if it has ended instead.
  package func waitUntilStopped() -> Bool {
    var report = siginfo_t()
    waitid(P_PID, id_t(identifier), &report, WEXITED | WSTOPPED | WNOWAIT)
    return report.si_code == CLD_STOPPED
  }

  package func waitForOutput() throws {
    try awaitOutput { try !scratch.read("out").isEmpty || !scratch.read("errors").isEmpty }
  }

  package func waitForOutput(containing text: String) throws {
    try awaitOutput { try scratch.read("out").contains(text.utf8) }
  }

  @discardableResult
  package func kill() throws -> Outcome {
    Foundation.kill(identifier, SIGKILL)
    return try wait()
  }

  /// Throws as soon as the child has ended without that output.
  private func awaitOutput(_ hasArrived: () throws -> Bool) throws {
    try waitUntil { try hasArrived() || hasEnded }
    guard try hasArrived() else { throw Failure(description: "ended without the expected output, \(try wait())") }
  }

  /// Leaves the exit status to be collected.
  private var hasEnded: Bool {
    var report = siginfo_t()
    waitid(P_PID, id_t(identifier), &report, WEXITED | WNOHANG | WNOWAIT)
    return report.si_signo == SIGCHLD
  }
}

/// Polls. The time limit only keeps a broken test from hanging.
package func waitUntil(_ isDone: () throws -> Bool) throws {
  let deadline = ContinuousClock.now + .seconds(120)
  while try !isDone() {
    guard .now < deadline else { throw Child.Failure(description: "waited in vain") }
    usleep(2000)
  }
}

/// Polls without blocking the caller's actor. The suite's time limit ends it.
package nonisolated(nonsending) func wait(until isDone: () throws -> Bool) async throws {
  while try !isDone() { try await Task.sleep(for: .milliseconds(2)) }
}
