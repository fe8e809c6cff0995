// swift-tools-version: 6.2
import PackageDescription

// A package of its own, since libFuzzer supplies the entry point. The targets are links to those of the tests.
let package = Package(
  name: "Fuzz",
  dependencies: [.package(name: "ArchiveKit", path: "..")],
  targets: [
    .executableTarget(
      name: "Fuzzer", dependencies: [.product(name: "ArchiveKit", package: "ArchiveKit")],
      swiftSettings: [.unsafeFlags(["-parse-as-library"])])
  ]
)
