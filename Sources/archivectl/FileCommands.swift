import ArchiveKit

extension Command {
  static let dump = Command(
    usage: "dump [--json] FILE | URL KEY", summary: "Show an archive or plist as a tree, without the app's classes",
    details: """
      FILE may be - for standard input. Compressed and nested archives are opened.
      An object that is referred to again is labelled #N; later references are -> #N, marked (cycle) where they lead back.
      """,
    examples: ["dump Contact.plist", "dump lmdb:///var/lib/app priya", "dump --json Contact.plist | jq .root.name"],
    operandCount: 1...2, keyPosition: 1, flags: ["--json"]
  ) { arguments, console in
    let data =
      try arguments.optional(1).map { try arguments.store(0, for: .reading).requireData(forKey: $0) }
      ?? readInput(arguments[0], limits: arguments.limits)
    let document = try Outliner(limits: arguments.limits).document(data)
    if arguments.has("--json") {
      try JSONPrinter(console: console).print(document)
    } else {
      try TreePrinter(console: console).print(document)
    }
    // Verify the checksum only after printing, since what is left of a damaged value is still worth seeing.
    try console.flush()
    try Checksum.check(data)
    return true
  }

  static let models = Command(
    usage: "models FILE", summary: "Print Swift declarations that load and save a keyed archive",
    details: """
      Each class becomes an @Archivable class, with the properties and types that this file shows.
      A value that fits no simple type is an ArchivedValue, which keeps it as it is.
      """,
    examples: ["models Scene.sks > Models.swift"], operandCount: 1...1
  ) { arguments, console in
    let limits = arguments.limits
    let input = try readInput(arguments[0], limits: limits).inflatedIfCompressed(limits: limits)
    try ModelPrinter(ClassInventory(StoredArchive(input, limits: limits))).print(to: console)
    return true
  }

  static let convert = Command(
    usage: "convert --to xml|binary IN OUT", summary: "Rewrite a plist or archive in another format",
    details:
      "IN and OUT may be - or the same file. XML drops fractions of a second, with a note; what else it cannot carry is refused.",
    examples: ["convert --to xml Contact.plist Contact.xml", "convert --to binary Localizable.strings -"],
    operandCount: 2...2, valueOptions: ["--to"]
  ) { arguments, console in
    guard let format = arguments.value(of: "--to").flatMap(ArchiveFormat.init) else {
      throw UsageError(message: "--to must be xml or binary", command: try named("convert"))
    }
    let limits = arguments.limits
    let input = try readInput(arguments[0], limits: limits).inflatedIfCompressed(limits: limits)
    try Checksum.check(input)
    let value = try PlistValue(document: input, limits: limits)
    let output = try value.encoded(as: format, limits: limits)
    if format == .xml, case let count = value.fractionalDateCount, count > 0 {
      console.note("XML holds whole seconds, so the fraction of \(count) \(count == 1 ? "date" : "dates") was dropped")
    }
    if !["-", "/dev/stdout"].contains(arguments[1]) {
      try writeOutput(output, to: arguments[1])
    } else if !console.isTerminal {
      try console.write(output)
    } else if format == .xml {
      try console.lines(String(decoding: output, as: UTF8.self).replacing("\t", with: "  "))
    } else {
      throw ArchiveError(.unsupported, "a binary plist is not written to a terminal", remedy: "Redirect the output.")
    }
    return true
  }
}
