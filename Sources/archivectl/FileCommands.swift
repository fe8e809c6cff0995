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
    let limits = arguments.limits
    let input = try readInput(arguments[0], limits: limits).inflatedIfCompressed(limits: limits)
    let output = try PlistValue(document: input, limits: limits).encoded(as: format, limits: limits)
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
