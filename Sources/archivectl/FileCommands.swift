import ArchiveKit

extension Command {
  static let dump = Command(
    usage: "dump [--json] FILE | URL KEY", summary: "Show an archive or plist as a tree, without the app's classes",
    details: """
      FILE may be - for standard input. Compressed and nested archives are opened.
      An object that is referred to again is labelled #N; later references are -> #N, marked (cycle) where they lead back.
      """,
    examples: ["dump Contact.plist", "dump lmdb:///var/lib/app priya", "dump --json Contact.plist | jq .root.name"],
    operandCount: 1...2, flags: ["--json"]
  ) { arguments, console in
    let data =
      try arguments.optional(1).map { try Archives(existing: arguments[0]).requireData(forKey: $0) }
      ?? readInput(arguments[0])
    let document = try Outliner().document(data)
    if arguments.has("--json") {
      try JSONPrinter(console: console).print(document)
    } else {
      try TreePrinter(console: console).print(document)
    }
    return true
  }

  static let convert = Command(
    usage: "convert --to xml|binary IN OUT", summary: "Rewrite a plist or archive in another format",
    details: "IN and OUT may be - or the same file. What XML cannot carry is refused, never dropped.",
    examples: ["convert --to xml Contact.plist Contact.xml", "convert --to binary Localizable.strings -"],
    operandCount: 2...2, valueOptions: ["--to"]
  ) { arguments, console in
    guard let format = arguments.value(of: "--to").flatMap(ArchiveFormat.init) else {
      throw UsageError(message: "--to must be xml or binary", command: try named("convert"))
    }
    let output = try PlistValue(document: readInput(arguments[0]).inflatedIfCompressed(), limits: ArchiveLimits())
      .encoded(as: format)
    if arguments[1] != "-" {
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
