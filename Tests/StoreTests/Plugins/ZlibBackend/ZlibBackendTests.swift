import TestSupport
import Testing

@Suite struct ZlibBackendTests {
  let scratch: Scratch
  let archives: Archives
  let value = (0..<200).map { "Person \($0)" }

  init() throws {
    scratch = try Scratch()
    archives = try Archives(url: "zlib:" + scratch.path)
  }

  /// Some short streams have no control character, and so look like text.
  @Test(arguments: 0...9)
  func whateverIsSavedAtAnyLevelLoads(level: Int) throws {
    let archives = try Archives(url: "zlib+memory:?level=\(level)")
    let pairs = [388, 283, 169, 337, 98, 423, 167, 409, 151, 283, 338, 328, 276, 396, 251, 424, 434, 207]
    let points = stride(from: 0, to: pairs.count, by: 2).map { #"{"x":\#(pairs[$0]),"y":\#(pairs[$0 + 1])}"# }
    for text in ["[" + points.joined(separator: ",") + "]", "", "x^ plain text"] {
      try archives.saveData(Data(text), forKey: "route")
      #expect(try archives.loadData(forKey: "route") == Data(text))
    }
  }

  @Test func othersInflateOurValuesAtAnyLevel() throws {
    let sizes = try [0, 9].map { level in
      try Archives(url: "zlib:\(scratch.path)?level=\(level)").save(value, forKey: "v")
      let plain = try Child.python(
        "sys.stdout.buffer.write(zlib.decompress(sys.stdin.buffer.read()))", input: scratch.read("v"))
      #expect(try plain.data == storedForm(of: value))
      return try scratch.read("v").count
    }
    #expect(sizes[1] < sizes[0] * 2 / 3)
  }

  @Test(
    arguments: ["zlib.compress(d, 1)", "gzip.compress(d)", "gzip.compress(d[:99]) + gzip.compress(d[99:])", "d"],
    ArchiveFormat.allCases)
  func readsWhatOthersWrote(expression: String, format: ArchiveFormat) throws {
    let stored = try Child.python(
      "d = sys.stdin.buffer.read(); sys.stdout.buffer.write(\(expression))",
      input: Archiver(format: format).encode(value))
    try scratch.write(stored.data, to: "v")
    #expect(try archives.load([String].self, forKey: "v") == value)
  }

  @Test func everyTruncationAndFlippedBitIsCorruption() throws {
    try archives.save(["a", "b"], forKey: "v")
    let stored = try scratch.read("v")
    let plain = try archives.loadData(forKey: "v")
    for position in stored.indices {
      try scratch.write(stored.prefix(position), to: "v")
      #expect(failure { try archives.loadData(forKey: "v") }?.kind == .corrupt)
      for bit in 0..<8 {
        var flipped = stored
        flipped[position] ^= 1 << bit
        try scratch.write(flipped, to: "v")
        // The padding after the last code means nothing.
        #expect(
          try failure { try archives.loadData(forKey: "v") }?.kind == .corrupt
            || archives.loadData(forKey: "v") == plain)
      }
    }
  }

  @Test func inflationStopsAtTheLimit() throws {
    try archives.saveData(Data(count: 20 << 20), forKey: "bomb")
    #expect(try archives.loadData(forKey: "bomb") == Data(count: 20 << 20))
    #expect(
      failure { try Archives(url: "zlib:\(scratch.path)?max_size=15000000").loadData(forKey: "bomb") }?.kind == .limit)
  }

  @Test func withoutTheLayerTheErrorSaysToAddIt() throws {
    try archives.save(1, forKey: "n")
    #expect(
      failure { try Archives(url: scratch.path).load(Int.self, forKey: "n") }?.remedy?.contains("Add the zlib layer")
        == true)
  }
}
