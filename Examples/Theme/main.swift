// Prints the colours of a Terminal theme, makes its text orange, and writes it back. Usage: ThemeExample [IN [OUT]]
import KeyedArchive

func sampleTheme() throws -> Data {
  let black = try Archiver().encode(ArchivedColor(red: 0, green: 0, blue: 0))
  return try PlistValue.dictionary(["name": .string("Sample"), "TextColor": .data(black)]).encoded(as: .xml)
}

let paths = CommandLine.arguments.dropFirst().map { URL(filePath: $0) }
let original = try paths.first.map { try Data(contentsOf: $0) } ?? sampleTheme()

// A theme is a plain property list, in which each colour is a keyed archive of its own.
guard case .dictionary(var theme) = try PlistValue(data: original) else { exit(1) }
for key in theme.keys.compactMap(\.string).filter({ $0.hasSuffix("Color") }).sorted() {
  guard case .data(let archive) = theme[key] else { continue }
  var color = try Unarchiver().decode(ArchivedColor.self, from: archive)
  if key == "TextColor" {
    color.red = 1
    color.green = 0.5
    color.blue = 0
    theme[key] = .data(try Archiver().encode(color))
  }
  print(key, color)
}

let changed = try PlistValue.dictionary(theme).encoded(as: DataFormat(detecting: original) == .binary ? .binary : .xml)
if let output = paths.last { try changed.write(to: output, options: .atomic) }
