extension NativeClass {
  static let characterSets = [
    NativeClass(["NSCharacterSet"], twin: CharacterSet.self) {
      try CharacterSet($0).object
    } write: {
      try $1.put("NSBitmap", bytes: $0.bitmapRepresentation)
    },
    NativeClass(["NSMutableCharacterSet", "NSCharacterSet"]) {
      NSMutableCharacterSet(bitmapRepresentation: try CharacterSet($0).bitmapRepresentation)
    } write: {
      try $1.put("NSBitmap", bytes: $0.bitmapRepresentation)
    },
  ]
}

extension CharacterSet: TwinValue {
  /// The predefined sets in the order of their `NSBuiltinID`, which is Core Foundation's number and starts at one.
  private static var predefined: [CharacterSet] {
    [
      .controlCharacters, .whitespaces, .whitespacesAndNewlines, .decimalDigits, .letters, .lowercaseLetters,
      .uppercaseLetters, .nonBaseCharacters, .decomposables, .alphanumerics, .punctuationCharacters, .illegalCharacters,
      .capitalizedLetters, .symbols, .newlines,
    ]
  }

  init(_ object: NSCharacterSet) { self = object as Self }
  var object: NSCharacterSet { self as NSCharacterSet }

  fileprivate init(_ fields: StoredFields) throws {
    // A few stored bytes can expand to a bitmap of all 17 Unicode planes, so count that size against the budget.
    try fields.session.reader.charge(bytes: 140_000)
    if let bitmap = try Self.bitmap("NSBitmap", in: fields) ?? Self.bitmap("NSBitmapObject", in: fields) {
      self.init(bitmapRepresentation: bitmap)
      return
    }
    if let number: Int = try fields.optional("NSBuiltinID") {
      guard (1...Self.predefined.count).contains(number) else { throw fields.invalid("NSBuiltinID") }
      self = Self.predefined[number - 1]
    } else if let packed: Int64 = try fields.optional("NSRange") {
      let start = Int(packed >> 32)
      let count = Int(packed & 0xFFFF_FFFF)
      guard start >= 0, start + count <= 0x110000 else { throw fields.invalid("NSRange") }
      self = NSCharacterSet(range: NSRange(location: start, length: count)) as Self
    } else {
      self.init(charactersIn: try fields.optional("NSStringObject") ?? fields.required("NSString", as: String.self))
    }
    if try fields.optional("NSIsInverted") == true { self = inverted }
  }

  static func checkCodableForm(_ node: Node, in session: DecodingSession) throws {
    try session.reader.charge(bytes: bitmap("bitmap", in: StoredFields(node, in: session))?.count ?? 0)
  }

  /// Reads and validates a bitmap, or returns nil if the key is absent. The first plane takes 8,192 bytes. Each further
  /// plane is preceded by its number, which Foundation uses without checking it.
  private static func bitmap(_ key: String, in fields: StoredFields) throws -> Data? {
    guard let bitmap: Data = try fields.optional(key) else { return nil }
    let planes = stride(from: 8192, to: bitmap.count, by: 8193).prefix(17).map { bitmap[bitmap.startIndex + $0] }
    guard bitmap.count <= 8192 || bitmap.count == 8192 + planes.count * 8193,
      planes.allSatisfy({ (1...16).contains($0) }),
      Set(planes).count == planes.count
    else { throw fields.invalid(key) }
    return bitmap
  }
}
