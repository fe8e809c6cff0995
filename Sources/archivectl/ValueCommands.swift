import ArchiveKit

extension Command {
  static let put = Command(
    usage: "put URL KEY [FILE]", summary: "Store a plist or archive, unchanged",
    details: "Reads standard input if FILE is - or missing. Anything but a sound plist or archive is refused.",
    examples: ["put lmdb:///var/lib/app priya priya.plist", "put zlib:backups settings < Settings.plist"],
    operandCount: 2...3, keyPosition: 1
  ) { arguments, _ in
    let archives = try arguments.store(0, for: .creating)
    let data = try readInput(arguments.optional(2) ?? "-", limits: archives.unarchiver.limits)
    guard !data.isCompressed else {
      throw ArchiveError(
        .unsupported, "the input is compressed", remedy: "Inflate it first, as archivectl convert does.")
    }
    try Checksum.checkPlist(data, limits: archives.unarchiver.limits)
    try archives.saveData(data, forKey: arguments[1])
    return true
  }

  static let get = Command(
    usage: "get URL KEY", summary: "Write a value's bytes to standard output",
    details: "Bytes that could steer a terminal are not written to one.",
    examples: ["get lmdb:///var/lib/app priya > priya.plist"], operandCount: 2...2, keyPosition: 1
  ) { arguments, console in
    let data = try arguments.store(0, for: .reading).requireData(forKey: arguments[1])
    if console.isTerminal,
      String(validating: data, as: UTF8.self)?.unicodeScalars.contains(where: {
        $0.steersTerminal && $0 != "\n" && $0 != "\t"
      }) != false
    {
      throw ArchiveError(
        .unsupported, "the value is not plain text", remedy: "Redirect the output, or use archivectl dump.",
        key: arguments[1])
    }
    try console.write(data)
    return true
  }

  static let list = Command(
    usage: "list URL [PREFIX]", summary: "Print the keys, one to a line, in byte order",
    examples: ["list lmdb:///var/lib/app", "list defaults:com.example.app people:"], operandCount: 1...2, keyPosition: 1
  ) { arguments, console in
    let archives = try arguments.store(0, for: .reading)
    var page: [String] = []
    repeat {
      page = try archives.keys(prefix: arguments.optional(1) ?? "", after: page.last, limit: 10_000)
      for key in page { try console.line(key: key) }
    } while page.count == 10_000 && !console.isClosed
    return true
  }

  static let delete = Command(
    usage: "delete URL KEY", summary: "Remove a value", examples: ["delete lmdb:///var/lib/app priya"],
    operandCount: 2...2, keyPosition: 1
  ) { arguments, _ in
    let archives = try arguments.store(0, for: .changing)
    guard try archives.contains(key: arguments[1]) else { throw ArchiveError.noSuchKey(arguments[1]) }
    try archives.remove(forKey: arguments[1])
    return true
  }
}
