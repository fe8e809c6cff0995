import ArchiveKit

private let target: FuzzTarget = {
  guard let target = ProcessInfo.processInfo.environment["FUZZ_TARGET"].flatMap(FuzzTarget.init) else {
    fatalError("FUZZ_TARGET must be one of \(FuzzTarget.allCases.map(\.rawValue))")
  }
  return target
}()

/// libFuzzer's setup hook. It writes the target's valid sample inputs to the folder in `FUZZ_SEEDS`, if that is set.
@_cdecl("LLVMFuzzerInitialize")
public func initialize() -> Int32 {
  guard let folder = ProcessInfo.processInfo.environment["FUZZ_SEEDS"] else { return 0 }
  return crashingOnError {
    for (number, seed) in try target.seeds().enumerated() {
      try seed.write(to: URL(filePath: "\(folder)/seed\(number)"))
    }
  }
}

/// libFuzzer's entry point. It runs the target on one input, and crashes if the target throws, so that libFuzzer saves
/// the input.
@_cdecl("LLVMFuzzerTestOneInput")
public func testOneInput(_ bytes: UnsafeRawPointer, _ count: Int) -> Int32 {
  crashingOnError { try target.run(Data(bytes: bytes, count: count)) }
}

private func crashingOnError(_ body: () throws -> Void) -> Int32 {
  do {
    try body()
    return 0
  } catch {
    fatalError("\(error)")
  }
}
