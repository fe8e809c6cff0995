// An editor's preferences, in the plist that UserDefaults uses on Linux. The program starts a second copy of itself to
// change the theme, and observes that change.
import DefaultsBackend

let launches = Preference("launches", default: 0)
let theme = Preference("theme", default: "light")

let url = CommandLine.arguments.dropFirst().first ?? "defaults:com.example.archivekit-editor"
let preferences = try Archives(url: url, backends: [.defaults])

if let choice = CommandLine.arguments.dropFirst(2).first {
  try preferences.set(choice, for: theme)
  exit(0)
}

try preferences.set(preferences.value(for: launches) + 1, for: launches)
let first = try preferences.value(for: theme)
print("Launch \(try preferences.value(for: launches)): \(first) theme")

_ = try Process.run(URL(filePath: CommandLine.arguments[0]), arguments: [url, first == "light" ? "dark" : "light"])
for try await current in preferences.values(for: theme) where current != first {
  print("Another process chose the \(current) theme")
  break
}
