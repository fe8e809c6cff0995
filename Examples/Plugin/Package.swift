// swift-tools-version: 6.2
import PackageDescription

// A backend and a layer to copy. In your copy, name ArchiveKit by its URL and version instead of this path.
let kit = Target.Dependency.product(name: "ArchiveBackendKit", package: "ArchiveKit")
let suite = Target.Dependency.product(name: "ArchiveStoreTesting", package: "ArchiveKit")

let package = Package(
  name: "Plugin",
  platforms: [.macOS(.v15), .iOS(.v18)],
  products: [
    .library(name: "OneFileBackend", targets: ["OneFileBackend"]),
    .library(name: "Base64Layer", targets: ["Base64Layer"]),
  ],
  dependencies: [.package(name: "ArchiveKit", path: "../..")],
  targets: [
    .target(name: "OneFileBackend", dependencies: [kit]),
    .target(name: "Base64Layer", dependencies: [kit]),
    .executableTarget(name: "ConformanceHelper", dependencies: ["OneFileBackend", "Base64Layer", suite]),
    .testTarget(name: "PluginTests", dependencies: ["OneFileBackend", "Base64Layer", "ConformanceHelper", suite]),
  ]
)
