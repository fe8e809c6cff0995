import Foundation

/// Writes a value tree or a binary plist as an XML plist, laid out as Apple's tools do.
package struct XMLPlistWriter: ~Copyable {
  private var output = Buffer<UInt8>()
  private let stackGuard = StackGuard()
  private let limits: ArchiveLimits

  static func write(_ value: PlistValue, limits: ArchiveLimits) throws -> Data {
    try document(limits: limits) { try $0.write(value, depth: 0) }
  }

  /// Converts a binary plist to XML. The result is the same as going through a `PlistValue`, but no tree is built.
  package static func write(binary: Data, limits: ArchiveLimits) throws -> Data {
    try ByteView.lending(binary) { bytes in
      let plist = try BinaryPlist(bytes)
      return try document(limits: limits) { try $0.write(plist.object(plist.topIndex), of: plist, depth: 0) }
    }
  }

  private static func document(limits: ArchiveLimits, root: (inout XMLPlistWriter) throws -> Void) throws -> Data {
    var writer = XMLPlistWriter(limits: limits)
    writer.output.append(
      literal: """
        <?xml version="1.0" encoding="UTF-8"?>
        <!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
        <plist version="1.0">

        """)
    try root(&writer)
    writer.line("</plist>", depth: 0)
    try limits.checkSize(writer.output.count)
    return writer.output.takeData()
  }

  private init(limits: ArchiveLimits) { self.limits = limits }

  private mutating func write(_ value: PlistValue, depth: Int) throws {
    try checkLimits(depth: depth, isContainer: value.isContainer)
    switch value {
    case .array(let elements) where !elements.isEmpty:
      line("<array>", depth: depth)
      for element in elements { try write(element, depth: depth + 1) }
      line("</array>", depth: depth)
    case .dictionary(let dictionary) where !dictionary.keys.isEmpty:
      try open(dictionary, depth: depth)
      for position in dictionary.keys.keyOrder {
        try key(dictionary.keys[position], depth: depth + 1)
        try write(dictionary.values[position], depth: depth + 1)
      }
      line("</dict>", depth: depth)
    default: try leaf(value, depth: depth)
    }
  }

  private mutating func write(_ object: BinaryPlist.Object, of plist: BinaryPlist, depth: Int) throws {
    if let leaf = try plist.leaf(object) {
      try write(leaf, depth: depth)
      return
    }
    func child(_ position: Int) throws -> BinaryPlist.Object {
      try plist.object(plist.reference(in: object, at: position))
    }
    try checkLimits(depth: depth, isContainer: true)
    guard object.kind != .set else { throw Self.needsBinary("a set") }
    guard object.count > 0 else {
      line(object.kind == .array ? "<array/>" : "<dict/>", depth: depth)
      return
    }
    if object.kind == .array {
      line("<array>", depth: depth)
      for position in 0..<object.count { try write(child(position), of: plist, depth: depth + 1) }
      line("</array>", depth: depth)
      return
    }
    let keys = try (0..<object.count).map { try plist.leaf(child($0)) ?? .null }
    if keys.count == 1, let value = try plist.leaf(child(1)) {
      // A dictionary of one entry could be mistaken for a UID. The method for `PlistValue` checks for that.
      try write(.dictionary(PlistDictionary([(keys[0], value)])), depth: depth)
      return
    }
    line("<dict>", depth: depth)
    var previous: PlistValue?
    // Of two equal keys the first wins, as when a binary plist is read. The sort is stable, so the winner comes first.
    for position in keys.keyOrder where keys[position] != previous {
      previous = keys[position]
      try key(keys[position], depth: depth + 1)
      try write(child(keys.count + position), of: plist, depth: depth + 1)
    }
    line("</dict>", depth: depth)
  }

  private func checkLimits(depth: Int, isContainer: Bool) throws {
    try limits.checkSize(output.count)
    try stackGuard.check()
    if isContainer, depth >= limits.maxDepth { throw limits.depthError(at: "in the value") }
  }

  private mutating func open(_ dictionary: PlistDictionary, depth: Int) throws {
    guard dictionary.valueAsXMLUID == nil else { throw Self.needsBinary("a dictionary that only has the key CF$UID") }
    line("<dict>", depth: depth)
  }

  private mutating func key(_ key: PlistValue, depth: Int) throws {
    guard let text = key.string else { throw Self.needsBinary("a dictionary key that is not text") }
    element("key", text, depth: depth)
  }

  @inline(never)
  private mutating func leaf(_ value: PlistValue, depth: Int) throws {
    switch value {
    case .null: throw Self.needsBinary("null")
    case .set: throw Self.needsBinary("a set")
    case .array: line("<array/>", depth: depth)
    case .dictionary: line("<dict/>", depth: depth)
    case .bool(let value): line(value ? "<true/>" : "<false/>", depth: depth)
    case .integer(let value): element("integer", String(value), depth: depth)
    case .unsignedInteger(let value): element("integer", String(value), depth: depth)
    case .string(let text): element("string", text, depth: depth)
    case .real(let value):
      let text = value.isNaN ? "nan" : value.isFinite ? value.description : value < 0 ? "-infinity" : "+infinity"
      element("real", text, depth: depth)
    case .date(let date):
      // Apple's readers refuse a fraction of a second.
      guard let text = ScalarText.text(of: date.wholeSecond) else {
        throw Self.needsBinary("a date outside the years 0 to 9999")
      }
      element("date", text, depth: depth)
    case .uid(let value):
      line("<dict>", depth: depth)
      line("<key>CF$UID</key>", depth: depth + 1)
      element("integer", String(value), depth: depth + 1)
      line("</dict>", depth: depth)
    case .data(let data):
      line("<data>", depth: depth)
      for first in stride(from: data.startIndex, to: data.endIndex, by: 57 << 10) {
        lines(of: data[first..<min(first + 57 << 10, data.endIndex)].base64EncodedData(), depth: depth)
      }
      line("</data>", depth: depth)
    }
  }

  private mutating func line(_ text: StaticString, depth: Int) {
    output.append(9, times: depth)
    output.append(literal: text)
    output.append(10)
  }

  private mutating func element(_ name: StaticString, _ text: String, depth: Int) {
    output.append(9, times: depth)
    output.append(UInt8(ascii: "<"))
    output.append(literal: name)
    output.append(UInt8(ascii: ">"))
    for scalar in text.unicodeScalars {
      switch scalar {
      case "<": output.append(literal: "&lt;")
      case ">": output.append(literal: "&gt;")
      case "&": output.append(literal: "&amp;")
      case "\t", "\n", " "..."~": output.append(UInt8(ascii: scalar))
      // A raw carriage return would be read as a line feed. XML 1.0 forbids the other characters even as references,
      // but Foundation reads them.
      case "\0"..<" ", "\u{FFFE}", "\u{FFFF}": output.append(text: "&#\(scalar.value);")
      default: output.append(scalar: scalar)
      }
    }
    output.append(literal: "</")
    output.append(literal: name)
    output.append(literal: ">\n")
  }

  private mutating func lines(of base64: Data, depth: Int) {
    ByteView.lending(base64) { bytes in
      for start in stride(from: 0, to: bytes.count, by: 76) {
        output.append(9, times: min(depth, 8))
        output.append(bytes.slice(start, count: min(76, bytes.count - start)))
        output.append(10)
      }
    }
  }

  private static func needsBinary(_ what: String) -> ArchiveError {
    ArchiveError(.unsupported, "an XML plist cannot hold \(what)", remedy: "Use the binary format.")
  }
}

extension Date {
  fileprivate var wholeSecond: Date {
    Date(timeIntervalSinceReferenceDate: timeIntervalSinceReferenceDate.rounded(.down))
  }
}

extension PlistValue {
  /// The number of dates in this value that have a fraction of a second, which XML would drop.
  package var fractionalDateCount: Int {
    var pending = [self]
    var count = 0
    while let next = pending.popLast() {
      switch next {
      case .date(let date) where date != date.wholeSecond: count += 1
      case .array(let members): pending += members
      case .dictionary(let dictionary): pending += dictionary.values
      default: break
      }
    }
    return count
  }
}
