import ArchiveKit

private func seconds() -> Double { Double(DispatchTime.now().uptimeNanoseconds) / 1e9 }

private func orders(in archives: Archives) -> ArchiveCollection<Order> {
  archives.collection("orders", of: Order.self)
    .indexed(by: Order.byNumber).indexed(by: Order.byCustomer).indexed(by: Order.byPlaced)
}

/// Another process, which changes random orders as fast as it can, each in a durable commit of its own.
struct OrderWriter {
  /// When a save began and ended.
  struct Save {
    let start: Double
    let end: Double
  }

  static let flag = "--write-orders"
  static var count: Int { 4 }

  private let process = Process()
  private let input = Pipe()
  private let output = Pipe()

  /// Runs in the child process. The arguments are the store's URL, the next store's URL, the number of orders and the
  /// writer's own number.
  static func serve(_ arguments: [String]) throws -> Never {
    let collection = orders(in: try Archives(url: arguments[0], next: arguments[1]))
    let share = (Int(arguments[2]) ?? 0) / count
    let own = Int(arguments[3]) ?? 0
    var saves: [Save] = []
    var written: [Int: Int] = [:]
    var input = pollfd(fd: STDIN_FILENO, events: Int16(POLLIN), revents: 0)
    while poll(&input, 1, 0) == 0 {
      let position = Int.random(in: 0..<share) * count + own
      var order = Order(position)
      order.cents = saves.count
      order.placed = Date()
      let start = seconds()
      try collection.save(order, forKey: Order.key(position))
      saves.append(Save(start: start, end: seconds()))
      written[position] = order.cents
    }
    check(try written.allSatisfy { try collection.load(forKey: Order.key($0))?.cents == $1 })
    try saves.withUnsafeBytes { try FileHandle.standardOutput.write(contentsOf: $0) }
    exit(0)
  }

  init(number: Int, url: String, next: String, orderCount: Int) throws {
    process.executableURL = URL(filePath: "/proc/self/exe").resolvingSymlinksInPath()
    process.arguments = [Self.flag, url, next, "\(orderCount)", "\(number)"]
    process.standardInput = input
    process.standardOutput = output
    try process.run()
  }

  /// Stops the writers, and returns the times of their saves. Each first checks that the store has its latest saves.
  static func stop(_ writers: [OrderWriter]) throws -> [Save] {
    for writer in writers { try writer.input.fileHandleForWriting.write(contentsOf: Data([0])) }
    return try writers.flatMap { writer in
      let report = try writer.output.fileHandleForReading.readToEnd() ?? Data()
      writer.process.waitUntilExit()
      check(writer.process.terminationStatus == 0)
      return report.withUnsafeBytes { Array($0.bindMemory(to: Save.self)) }
    }
  }
}

/// One store that four processes write to: first undisturbed, then during a copy, and then during a move.
private struct MoveRun {
  private(set) var quiet = 0.0...0.0
  private(set) var copying = 0.0...0.0
  private(set) var moving = 0.0...0.0
  private(set) var peakHeap = 0
  private(set) var pause = Duration.zero
  private var saves: [OrderWriter.Save] = []

  /// Runs all three phases. `destination` returns the URL of a new store with the given name.
  init(orderCount: Int, in folder: String, destination: (String) -> String) throws {
    let url = "sqlite:\(folder)/orders.db"
    let filler = try Archives(url: url + "?durability=relaxed")
    for start in stride(from: 0, to: orderCount, by: 1000) {
      try filler.batch { [collection = orders(in: filler)] batch in
        for position in start..<start + 1000 {
          try batch.save(Order(position), forKey: Order.key(position), in: collection)
        }
      }
    }
    try filler.close()
    sync()
    let writers = try (0..<OrderWriter.count).map {
      try OrderWriter(number: $0, url: url, next: destination("moved"), orderCount: orderCount)
    }
    sleep(2)
    quiet = Self.span { sleep(5) }
    copying = try Self.span {
      check(try Archives(url: url).copy(to: Archives(url: destination("copied"))).copiedCount == orderCount)
    }
    sleep(2)
    var report: MoveReport?
    var peak = 0
    moving = try Self.span {
      (peak, _) = try heap { report = try Archives(url: url).move(to: Archives(url: destination("moved"))) }
    }
    peakHeap = peak
    pause = report?.pause ?? .zero
    sleep(1)
    saves = try OrderWriter.stop(writers)
    check(try orders(in: Archives(url: destination("moved"))).query(Order.byPlaced).count() == orderCount)
  }

  func rate(in span: ClosedRange<Double>) -> Double { Double(saves.count { span.contains($0.end) }) / span.length }

  /// Returns the durations of the saves that overlap a span of time, in ascending order.
  func durations(in span: ClosedRange<Double>) -> [Double] {
    saves.filter { span.overlaps($0.start...$0.end) }.map { $0.end - $0.start }.sorted()
  }

  private static func span(of work: () throws -> Void) rethrows -> ClosedRange<Double> {
    let start = seconds()
    try work()
    return start...seconds()
  }
}

extension ClosedRange<Double> {
  fileprivate var length: Double { upperBound - lowerBound }
}

func measureMoves(in folder: String, postgres: String) throws {
  func run(_ count: Int, toPostgres: Bool) throws -> MoveRun {
    let own = folder + "/moving"
    defer { try? FileManager.default.removeItem(atPath: own) }
    return try MoveRun(orderCount: count, in: own) { toPostgres ? "\(postgres)?table=\($0)" : "lmdb:\(own)/\($0)" }
  }
  func printRows(of run: MoveRun) {
    Table.cost("The move", run.moving.length, over: "`copy`", run.copying.length, atMost: 2)
    let rate = run.rate(in: run.moving)
    let usualRate = run.rate(in: run.quiet)
    Table.row(
      "Saves a second", Table.number(rate), "undisturbed \(Table.number(usualRate))",
      Table.number(rate / usualRate) + "×",
      Table.verdict("≥", 0.5) { rate / usualRate >= $0 })
    let usual = run.durations(in: run.quiet)
    // The first save at the next store can begin just after the move has ended.
    let longest = run.durations(in: run.moving.lowerBound...run.moving.upperBound + 0.5).last ?? 0
    Table.cost("The longest save", longest, over: "the median, undisturbed,", usual[usual.count / 2], atMost: 100)
    Table.cost("The longest save", longest, over: "the longest, undisturbed,", usual.last ?? 0)
    Table.cost("Writers are held back", run.pause / .seconds(1), over: "the median save", usual[usual.count / 2])
  }
  let small = try run(100_000, toPostgres: false)
  let large = try run(1_000_000, toPostgres: false)
  Table.start("Moving a million orders from SQLite to LMDB, beside four writers")
  printRows(of: large)
  Table.cost(
    "Peak heap", Double(large.peakHeap), over: "a tenth of the orders", Double(small.peakHeap), atMost: 1.5,
    unit: Table.size)
  let remote = try run(100_000, toPostgres: true)
  Table.start("Moving 100,000 orders from SQLite to PostgreSQL, beside four writers")
  printRows(of: remote)
}
