// An editor's preferences, in the plist that UserDefaults uses on Linux.
import DefaultsBackend

struct Appearance: Codable {
  var theme = "light"
  var fontSize = 13
}

let url = CommandLine.arguments.dropFirst().first ?? "defaults:com.example.archivekit-editor"
let preferences = try Archives(url: url, backends: [.defaults])
try preferences.register(fallback: Appearance(), forKey: "appearance")

let launches = try preferences.update(Int.self, forKey: "launches") { ($0 ?? 0) + 1 }
var appearance = try preferences.load(Appearance.self, forKey: "appearance") ?? Appearance()
print("Launch \(launches): \(appearance.theme) theme at \(appearance.fontSize) points")

appearance.theme = appearance.theme == "light" ? "dark" : "light"
try preferences.save(appearance, forKey: "appearance")
print("The next launch will be \(appearance.theme)")
