import TestSupport
import Testing

/// The tool's time and memory follow its input.
@Suite struct LargeInputTests {
  let scratch: Scratch

  init() throws { scratch = try Scratch() }

  /// The tool's peak memory in bytes, and how many it has printed.
  private func measure(_ words: String...) throws -> (status: Int, memory: Int, output: Int) {
    let script = """
      import os, subprocess
      child = subprocess.Popen(sys.argv[1].split("\\n"), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
      printed = sum(len(block) for block in iter(lambda: child.stdout.read(1 << 16), b""))
      _, status, usage = os.wait4(child.pid, 0)
      print(os.waitstatus_to_exitcode(status), usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), printed)
      """
    let numbers = try Child.python(script, ([tool] + words).joined(separator: "\n")).text.split(
      whereSeparator: \.isWhitespace
    )
    .compactMap { Int($0) }
    try #require(numbers.count == 3)
    return (numbers[0], numbers[1], numbers[2])
  }

  private func flags(count: Int, format: ArchiveFormat) throws -> Data {
    guard format == .binary else {
      return Data("<plist><array>" + String(repeating: "<true/>", count: count) + "</array></plist>")
    }
    let list = [0xAF, 0x12] + bigEndian(count, width: 4) + [UInt8](repeating: 1, count: count)
    return Data(objects: [list, [0x09]], offsetWidth: 4)
  }

  @Test(arguments: ArchiveFormat.allCases, ["verify", "copy", "stats"])
  func upkeepNeedsLittleMoreThanTheValue(format: ArchiveFormat, command: String) throws {
    let usages = try [1, format == .binary ? 4_000_000 : 570_000].map { count in
      let url = "file:" + scratch["store \(count)"]
      let data = try flags(count: count, format: format)
      try Archives(url: url).saveData(data, forKey: "flags")
      let usage =
        try command == "copy" ? measure(command, url, "file:" + scratch["copy \(count)"]) : measure(command, url)
      #expect(usage.status == 0)
      return usage.memory
    }
    #expect(usages[1] - usages[0] < (command == "verify" ? 3 : 5) * 4_000_000)
  }

  @Test func dumpHoldsNoTree() throws {
    let usages = try [1, 200_000].map {
      try measure("dump", "--json", scratch.write(flags(count: $0, format: .binary), to: "flags"))
    }
    #expect(usages[1].status == 0 && usages[1].output > 1_000_000 && usages[1].memory - usages[0].memory < 3_000_000)
  }

  @Test func longTextThatIsSharedIsRefusedEarly() throws {
    let text = String(repeating: "x", count: 100_000)
    var graph = ArchiveGraph()
    let objects = (0..<2000).map { graph.add(.object(.init(className: "Class\($0)", fields: [text: .bool(true)]))) }
    graph.top["root"] = graph.add(.object(.init(className: "NSArray", fields: ["NS.objects": .array(objects)])))
    let file = try scratch.write(graph.encoded(as: .binary), to: "archive")
    for command in ["dump", "models"] {
      let usage = try measure(command, "--max-expansion", "10000", file)
      #expect(usage.status == 1 && usage.output < 2_000_000)
    }
  }

  @Test func sharedCollectionsAreSurveyedOnce() throws {
    var graph = ArchiveGraph()
    var list = graph.add(.value(.integer(1)))
    for _ in 0..<6 {
      list = graph.add(
        .object(.init(className: "NSArray", fields: ["NS.objects": .array(Array(repeating: list, count: 100))])))
    }
    graph.top["root"] = list
    #expect(
      try archivectl("models", "-", input: graph.encoded(as: .binary)).lines.contains("  var root: [[[[[[Int]]]]]]?"))
  }
}
