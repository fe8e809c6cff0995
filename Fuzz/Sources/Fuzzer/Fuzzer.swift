import ArchiveKit

private typealias Callback = @convention(c) (UnsafePointer<UInt8>, Int) -> Int32
private typealias Words = UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>

@_silgen_name("LLVMFuzzerRunDriver")
private func runDriver(_ count: UnsafeMutablePointer<Int32>, _ words: UnsafeMutablePointer<Words>, _ callback: Callback)
  -> Int32

/// Takes libFuzzer's arguments. FUZZ_TARGET names the parser, and sound inputs are added to the folder FUZZ_SEEDS.
@main enum Fuzzer {
  static let target = ProcessInfo.processInfo.environment["FUZZ_TARGET"].flatMap(FuzzTarget.init)

  static func main() throws {
    guard let target else { fatalError("FUZZ_TARGET must be one of \(FuzzTarget.allCases.map(\.rawValue))") }
    if let folder = ProcessInfo.processInfo.environment["FUZZ_SEEDS"] {
      for (number, seed) in try target.seeds().enumerated() {
        try seed.write(to: URL(filePath: "\(folder)/seed\(number)"))
      }
    }
    var (count, words) = (CommandLine.argc, CommandLine.unsafeArgv)
    let status = runDriver(&count, &words) { bytes, length in
      do {
        try Fuzzer.target?.run(Data(bytes: bytes, count: length))
      } catch {
        fatalError("\(error)")
      }
      return 0
    }
    exit(status)
  }
}
