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
  let fromRuntime = runtime.map { String($0.drop { $0 != "/" }.dropLast("pm/ManifestAPI/libPackageDescription.so".count)) + "host" }
  let fromPath = searchPath.map {
    URL(filePath: $0).resolvingSymlinksInPath().deletingLastPathComponent().deletingLastPathComponent().path + "/lib/swift/host"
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

let package = Package(
  name: "ArchiveKit",
  platforms: [.macOS(.v15), .iOS(.v18)],
  dependencies: hostLibraries == nil ? [.package(url: "https://github.com/swiftlang/swift-syntax", "600.0.0"..<"700.0.0")] : [],
  targets: [
    .target(name: "Plist", swiftSettings: hotPath),
    macros,
    .target(name: "KeyedArchive", dependencies: ["Plist", "ArchiveMacros"], swiftSettings: hotPath),
  ]
)
