// swift-tools-version: 6.2
import PackageDescription

// A package of its own, so that the models are a client's and the references are no dependencies of ArchiveKit.
let package = Package(
  name: "Benchmarks",
  dependencies: [.package(name: "ArchiveKit", path: "..", traits: ["Postgres", "SQLite", "Encryption"])],
  targets: [
    .target(
      name: "References",
      linkerSettings: ["lmdb", "z", "pq", "plist-2.0", "sqlite3", "crypto"].map { .linkedLibrary($0) }),
    .executableTarget(
      name: "Benchmarks", dependencies: ["References", .product(name: "ArchiveKit", package: "ArchiveKit")]),
  ]
)
