import TestSupport
import Testing

@Suite struct PrivacyManifestTests {
  /// The calls for which the App Store wants a reason, by their category.
  private static let listedCalls = [
    "FileTimestamp": #"\b([fl]?stat|fstatat|f?getattrlist\w*)\(|\b(creation|(content|file)?[mM]odification)Date"#,
    "DiskSpace": #"\bf?statv?fs\(|\b(volume\w*Capacity|system(Free)?Size)"#,
    "SystemBootTime": #"\b(systemUptime|mach_absolute_time)\b"#,
    "UserDefaults": #"\bUserDefaults(\.\w|\()"#,
    "ActiveKeyboards": #"\bactiveInputModes\b"#,
  ]

  @Test func theManifestGivesAReasonForEachListedCallAndNoOther() throws {
    struct Manifest: Decodable {
      struct Use: Decodable {
        // swift-format-ignore: AlwaysUseLowerCamelCase
        let NSPrivacyAccessedAPIType: String
        // swift-format-ignore: AlwaysUseLowerCamelCase
        let NSPrivacyAccessedAPITypeReasons: [String]
      }

      // swift-format-ignore: AlwaysUseLowerCamelCase
      let NSPrivacyAccessedAPITypes: [Use]
    }
    let file = URL(filePath: repository + "/Sources/StoreSupport/PrivacyInfo.xcprivacy")
    let uses = try PropertyListDecoder().decode(Manifest.self, from: Data(contentsOf: file)).NSPrivacyAccessedAPITypes
    let declared = uses.filter { !$0.NSPrivacyAccessedAPITypeReasons.isEmpty }.map(\.NSPrivacyAccessedAPIType)

    let code = try Self.swiftCode()
    let used = Self.listedCalls.filter { code.range(of: $0.value, options: .regularExpression) != nil }.keys
    #expect(declared.sorted() == used.map { "NSPrivacyAccessedAPICategory" + $0 }.sorted())
  }

  /// The library's lines without its comments. The C code is left out, since its only such call is for Linux alone.
  private static func swiftCode() throws -> String {
    let files = try ["/Sources/", "/Plugins/"].flatMap { folder in
      try FileManager.default.subpathsOfDirectory(atPath: repository + folder).map { repository + folder + $0 }
    }
    let texts = try files.filter { $0.hasSuffix(".swift") }.map { try String(contentsOfFile: $0, encoding: .utf8) }
    let lines = texts.flatMap { $0.utf8.split(separator: UInt8(ascii: "\n")) }.map(Substring.init)
    return lines.filter { !$0.drop(while: \.isWhitespace).hasPrefix("//") }.joined(separator: "\n")
  }
}
