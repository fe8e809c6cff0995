#if canImport(CoreGraphics)
  import CoreGraphics
#endif

/// A Foundation class, such as `NSError` or `NSCalendar`, together with the `NativeForm` that reads and writes it.
///
/// `@unchecked Sendable` is safe because its closures capture only metatypes and key paths.
struct NativeClass: @unchecked Sendable {
  var type: AnyClass
  let form: NativeForm<AnyObject>
  /// The Swift struct that bridges to this class, if any. That struct's `Codable` form can also be decoded as the
  /// class.
  let twin: (any TwinValue.Type)?

  static let all = simple + calendars + units + characterSets

  init<Object: AnyObject>(
    _ ancestry: [String], otherNames: [String] = [], twin: (any TwinValue.Type)? = nil,
    read: @escaping (StoredFields) throws -> Object, write: @escaping (Object, FieldSink) throws -> Void
  ) {
    type = Object.self
    self.twin = twin
    form = NativeForm(ancestry: ancestry, otherNames: otherNames + (twin.map { ["\($0)"] } ?? []), read: read) {
      guard let object = $0 as? Object else { throw ArchiveError(.unsupported, "this is no \(Object.self)") }
      try write(object, $1)
    }
  }

  /// Finds the element of `all` for a class, or for one of Foundation's private subclasses of it. Returns nil for a
  /// user's subclass.
  init?(_ type: AnyClass) {
    let own = ancestry(of: type).prefix(while: isFoundations)
    guard let known = own.lazy.compactMap({ candidate in Self.all.first { $0.type == candidate } }).first else {
      return nil
    }
    self = known
  }

  private static let simple = [error, notification, regularExpression, personName] + transforms

  private static let error = NativeClass(["NSError"]) { fields in
    try NSError(
      domain: fields.required("NSDomain"), code: fields.required("NSCode"), userInfo: fields.info("NSUserInfo"))
  } write: { error, sink in
    try sink.put("NSDomain", error.domain)
    try sink.put("NSCode", error.code)
    try sink.put("NSUserInfo", error.userInfo.isEmpty ? nil : error.userInfo)
  }

  private static let notification = NativeClass(["NSNotification"]) { fields in
    try Notification(fields) as NSNotification
  } write: {
    try ($0 as Notification).putFields(in: $1)
  }

  private static let regularExpression = NativeClass(["NSRegularExpression"]) { fields in
    let pattern: String = try fields.required("NSPattern")
    try checkLength(ofPattern: pattern)
    // Count the compilation against the budget. It costs far more than reading, most of all for Unicode property sets.
    try fields.session.reader.charge(values: 64 + 16 * pattern.utf8.count)
    let options = NSRegularExpression.Options(rawValue: try fields.optional("NSOptions") ?? 0)
    guard options.rawValue < 128, let expression = try? NSRegularExpression(pattern: pattern, options: options) else {
      throw fields.invalid("NSPattern")
    }
    return expression
  } write: { expression, sink in
    try checkLength(ofPattern: expression.pattern)
    sink.session.audit?.expect(values: 16 * expression.pattern.utf8.count)
    try sink.put("NSPattern", expression.pattern)
    try sink.put("NSOptions", Int(exactly: expression.options.rawValue))
  }

  private static func checkLength(ofPattern pattern: String) throws {
    guard pattern.utf8.count > 16_384 else { return }
    throw ArchiveError(.limit, "a regular expression is longer than 16,384 bytes", remedy: "Store its text.")
  }

  private static var nameParts: KeyValuePairs<String, WritableKeyPath<PersonNameComponents, String?>> {
    [
      "NS.namePrefix": \.namePrefix, "NS.givenName": \.givenName, "NS.middleName": \.middleName,
      "NS.familyName": \.familyName, "NS.nameSuffix": \.nameSuffix, "NS.nickname": \.nickname,
    ]
  }

  private static let personName = NativeClass(["NSPersonNameComponents"], twin: PersonNameComponents.self) { fields in
    var name = PersonNameComponents()
    for (key, part) in nameParts { name[keyPath: part] = try fields.optional(key) }
    return name.object
  } write: { name, sink in
    for (key, part) in nameParts { try sink.put(key, PersonNameComponents(name)[keyPath: part]) }
  }

  #if os(macOS) || !canImport(Darwin)
    /// The form of `NSAffineTransform`. Apple stores six big-endian `Float`s, so if the `Float`s lose precision, the
    /// exact values are also stored under `AK.exact`.
    private static let transforms = [
      NativeClass(["NSAffineTransform"], twin: AffineTransform.self) { fields in
        if let exact: AffineTransform = try fields.optional(StoredNames.exact) { return exact.object }
        guard let parts = try transformParts(in: fields) else { return NSAffineTransform() }
        return AffineTransform(m11: parts[0], m12: parts[1], m21: parts[2], m22: parts[3], tX: parts[4], tY: parts[5])
          .object
      } write: { object, sink in
        let exact = AffineTransform(object)
        let parts = [exact.m11, exact.m12, exact.m21, exact.m22, exact.tX, exact.tY]
        let bytes = parts.flatMap { part in
          [24, 16, 8, 0].map { UInt8(truncatingIfNeeded: Float(part).bitPattern >> $0) }
        }
        try sink.put("NSTransformStruct", bytes: Data(bytes))
        if parts.contains(where: { CGFloat(Float($0)) != $0 }) { try sink.put(StoredNames.exact, exact) }
      }
    ]

    private static func transformParts(in fields: StoredFields) throws -> [CGFloat]? {
      guard let bytes: Data = try fields.optional("NSTransformStruct") else {
        // Foundation on Linux writes an unkeyed array.
        return try fields.read("$0") { node in
          let array = try StoredFields(node, in: fields.session)
          return try (0..<6).map { try array.required("$\($0)") }
        }
      }
      guard bytes.count == 24 else { throw fields.invalid("NSTransformStruct") }
      return ByteView.lending(bytes) { bytes in
        (0..<6).map { CGFloat(Float(bitPattern: bytes.load(UInt32.self, at: 4 * $0).bigEndian)) }
      }
    }
  #else
    private static let transforms: [NativeClass] = []
  #endif
}

extension StoredFields {
  /// Reads the `userInfo` dictionary of an error or a notification.
  fileprivate func info(_ key: String) throws -> [String: Any]? {
    try read(key) { node in
      let entries = try session.reader.entries(of: node)
      let keys = try session.reader.texts(of: entries.keys)
      return try Dictionary(zip(keys, session.reader.map(entries.values, untyped))) { _, _ in
        throw ArchiveError.equalKeys
      }
    }
  }
}

extension Notification: NativeValue {
  static var classNames: [String] { ["NSNotification"] }

  init(_ fields: StoredFields) throws {
    try self.init(
      name: Name(fields.required("NS.name")), object: fields.read("NS.object", fields.untyped),
      userInfo: fields.info("NS.userinfo"))
  }

  func encode(in session: EncodingSession) throws -> Reference {
    try session.object(ancestry: Self.classNames, fields: putFields)
  }

  fileprivate func putFields(in sink: FieldSink) throws {
    guard userInfo?.keys.allSatisfy({ $0 is String }) != false else {
      throw ArchiveError(.unsupported, "the keys of a notification's userInfo must be text")
    }
    try sink.put("NS.name", name.rawValue)
    try sink.put("NS.object", object as Any?)
    try sink.put("NS.userinfo", userInfo)
  }
}

extension PersonNameComponents: TwinValue {
  init(_ object: NSPersonNameComponents) { self = object as Self }
  var object: NSPersonNameComponents { self as NSPersonNameComponents }
}

#if os(macOS) || !canImport(Darwin)
  extension AffineTransform: TwinValue {
    init(_ object: NSAffineTransform) { self = object as Self }
    var object: NSAffineTransform { self as NSAffineTransform }
  }
#endif
