// swift-tools-version: 6.2
import PackageDescription
let package = Package(name: "ArchiveKit", targets: [.target(name: "Plist")])
