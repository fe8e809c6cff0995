// swift-tools-version: 6.2
import CompilerPluginSupport
import Foundation
import PackageDescription

/// The folder in which the toolchain ships SwiftSyntax. With it, the macro needs no package dependency.
let hostLibraries: String? = {
  let searchPath = (Context.environment["PATH"] ?? "").split(separator: ":").map { "\($0)/swiftc" }
  // The manifest's own runtime comes first: a swiftc on the path can be a version manager's proxy.
  let loaded = (try? String(contentsOfFile: "/proc/self/maps", encoding: .utf8)) ?? ""
  let runtime = loaded.split(separator: "\n").first { $0.hasSuffix("/pm/ManifestAPI/libPackageDescription.so") }
  let fromRuntime = runtime.map {
    String($0.drop { $0 != "/" }.dropLast("pm/ManifestAPI/libPackageDescription.so".count)) + "host"
  }
  let fromPath = searchPath.map {
    URL(filePath: $0).resolvingSymlinksInPath().deletingLastPathComponent().deletingLastPathComponent().path
      + "/lib/swift/host"
  }
  return ((fromRuntime.map { [$0] } ?? []) + fromPath).first {
    FileManager.default.fileExists(atPath: $0 + "/SwiftCompilerPluginMessageHandling.swiftmodule")
  }
}()

let macros: Target =
  if let hostLibraries {
    .macro(
      name: "ArchiveMacros", swiftSettings: [.unsafeFlags(["-I", hostLibraries])],
      linkerSettings: [.unsafeFlags(["-L", hostLibraries, "-Xlinker", "-rpath", "-Xlinker", hostLibraries])])
  } else {
    .macro(
      name: "ArchiveMacros",
      dependencies: ["SwiftSyntaxMacros", "SwiftCompilerPlugin"].map { .product(name: $0, package: "swift-syntax") })
  }

/// Run-time exclusivity checks cost a third of the coders' time. Debug builds, and so the tests, keep them.
let hotPath: [SwiftSetting] = [.unsafeFlags(["-enforce-exclusivity=unchecked"], .when(configuration: .release))]

/// A plugin sees only public API, as one outside the package would.
func backend(_ name: String, _ dependencies: [Target.Dependency] = []) -> Target {
  .target(
    name: name, dependencies: ["ArchiveBackendKit"] + dependencies, path: "Plugins/\(name)/Sources",
    packageAccess: false, swiftSettings: hotPath)
}

func example(_ name: String, _ dependencies: Target.Dependency...) -> Target {
  .executableTarget(name: name + "Example", dependencies: dependencies, path: "Examples/" + name)
}

let backends = ["File", "Defaults", "LMDB", "Zlib", "SQLite", "Postgres", "Encryption"].map { $0 + "Backend" }
// Apple's platforms have no LMDB, so there ArchiveKit includes it only on request.
#if os(Linux)
  let lmdb: (condition: TargetDependencyCondition?, settings: [SwiftSetting]) = (nil, [.define("LMDB")])
#else
  let lmdb: (condition: TargetDependencyCondition?, settings: [SwiftSetting]) = (.when(traits: ["LMDB"]), [])
#endif

let apple: [Platform] = [.macOS, .macCatalyst, .iOS]

let libraries =
  ["ArchiveKit", "KeyedArchive", "ArchiveCore", "ArchiveBackendKit", "ArchiveStoreTesting"] + backends

let package = Package(
  name: "ArchiveKit",
  platforms: [.macOS(.v15), .iOS(.v18)],
  products: libraries.map { .library(name: $0, targets: [$0]) } + [
    .executable(name: "archivectl", targets: ["archivectl"])
  ],
  traits: [
    .trait(name: "LMDB", description: "The LMDB backend on Apple's platforms. On Linux it is always there."),
    .trait(name: "Postgres", description: "The PostgreSQL backend, which needs libpq 14 or later."),
    .trait(name: "SQLite", description: "The SQLite backend, which needs SQLite 3.37 or later."),
    .trait(name: "Encryption", description: "The layer encrypted+, which on Linux needs libcrypto of OpenSSL 3."),
  ],
  dependencies: hostLibraries == nil
    ? [.package(url: "https://github.com/swiftlang/swift-syntax", "600.0.0"..<"700.0.0")] : [],
  targets: [
    // glibc has iconv built in.
    .target(name: "Plist", swiftSettings: hotPath, linkerSettings: [.linkedLibrary("iconv", .when(platforms: apple))]),
    macros,
    .target(name: "KeyedArchive", dependencies: ["Plist", "ArchiveMacros"], swiftSettings: hotPath),
    .systemLibrary(name: "CLinux"),
    .target(name: "CChecksum"),
    .target(
      name: "StoreSupport", dependencies: ["Plist", "CLinux", "CChecksum"], resources: [.copy("PrivacyInfo.xcprivacy")],
      swiftSettings: hotPath),
    .target(name: "ArchiveDriver", dependencies: ["StoreSupport"], swiftSettings: hotPath),
    .target(name: "ArchiveEngine", dependencies: ["ArchiveDriver", "KeyedArchive"], swiftSettings: hotPath),
    .target(name: "ArchiveCore", dependencies: ["ArchiveEngine"], swiftSettings: hotPath),
    .target(name: "ArchiveBackendKit", dependencies: ["ArchiveCore", "StoreSupport"]),
    .systemLibrary(name: "CSQLite", path: "Plugins/SQLiteBackend/CSQLite"),
    .systemLibrary(name: "CLMDB", path: "Plugins/LMDBBackend/CLMDB"),
    .systemLibrary(name: "CZlib", path: "Plugins/ZlibBackend/CZlib"),
    .systemLibrary(name: "CLibPQ", path: "Plugins/PostgresBackend/CLibPQ"),
    .systemLibrary(name: "CCrypto", path: "Plugins/EncryptionBackend/CCrypto"),
    backend(
      "EncryptionBackend", [.target(name: "CCrypto", condition: .when(platforms: [.linux], traits: ["Encryption"]))]),
    backend("FileBackend"),
    backend("DefaultsBackend"),
    backend("LMDBBackend", ["CLMDB"]),
    backend("ZlibBackend", ["CZlib"]),
    backend("PostgresBackend", [.target(name: "CLibPQ", condition: .when(traits: ["Postgres"]))]),
    backend("SQLiteBackend", [.target(name: "CSQLite", condition: .when(traits: ["SQLite"]))]),
    .target(
      name: "ArchiveKit",
      dependencies: (backends + ["ArchiveCore"]).map {
        .target(name: $0, condition: $0 == "LMDBBackend" ? lmdb.condition : nil)
      }, swiftSettings: lmdb.settings),
    .target(name: "StoreWorkload", dependencies: ["ArchiveCore", "StoreSupport"]),
    .target(name: "CSystemCallTrap"),
    .target(name: "ArchiveStoreTesting", dependencies: ["StoreWorkload", "CSystemCallTrap"]),
    .executableTarget(name: "archivectl", dependencies: ["ArchiveKit", "StoreSupport"]),
    example("Documents", "FileBackend"),
    example("Preferences", "DefaultsBackend"),
    example("Records", "LMDBBackend"),
    example("Snapshots", "FileBackend", "ZlibBackend"),
    example("Configured", "ArchiveKit"),
    example("Evolution", "KeyedArchive"),
    example("Theme", "KeyedArchive"),
    example("Service", "ArchiveKit"),
    example("Reader", "ArchiveKit"),
    example("Notes", "SQLiteBackend"),
    example("Cache", "LMDBBackend"),
    .target(name: "TestSupport", dependencies: ["ArchiveKit", "ArchiveStoreTesting"], path: "Tests/TestSupport"),
    .executableTarget(name: "StoreWorker", dependencies: ["TestSupport", "Simulation"], path: "Tests/StoreWorker"),
    .executableTarget(name: "ConformanceHelper", dependencies: ["TestSupport"], path: "Tests/ConformanceHelper"),
    .target(name: "Simulation", dependencies: ["TestSupport"], path: "Tests/Simulation"),
    .executableTarget(name: "simulate", dependencies: ["Simulation"], path: "Tests/Simulate"),
  ]
    + ["Plist", "KeyedArchive", "Store", "Simulation", "CommandLine", "Postgres"].map {
      .testTarget(name: $0 + "Tests", dependencies: ["TestSupport", "Simulation"])
    }
)
