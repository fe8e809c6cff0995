// swift-tools-version: 6.2
import PackageDescription

// A library, since libFuzzer supplies the entry point. The targets and their models are links to those of the tests.
let package = Package(
  name: "Fuzz",
  traits: ["Encryption", .default(enabledTraits: ["Encryption"])],
  dependencies: [.package(name: "ArchiveKit", path: "..", traits: ["Encryption"])],
  targets: [.target(name: "Fuzzer", dependencies: [.product(name: "ArchiveKit", package: "ArchiveKit")])]
)
