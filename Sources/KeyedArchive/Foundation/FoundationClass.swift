/// Identifies one of the basic Foundation classes, such as `NSString` or `NSMutableArray`.
///
/// ArchiveKit reads and writes these itself, because their own coding methods trap on bad input. `NativeClass` covers
/// the less common ones.
struct FoundationClass {
  /// A class together with its mutable subclass. The order matters: the properties below test ranges of cases.
  enum Family: Int, CaseIterable {
    case string, data, number, decimal, date, null, array, dictionary
    case set, orderedSet, countedSet, attributedString
    case url, uuid, timeZone, locale, value, indexSet, indexPath

    /// The number of cases, which is cheaper than `allCases.count`.
    static var count: Int { indexPath.rawValue + 1 }

    var holdsObjects: Bool { (Self.array.rawValue...Self.attributedString.rawValue).contains(rawValue) }

    /// Whether this is a property list class. These are always allowed where no type is declared.
    var isPlistClass: Bool { rawValue <= Self.dictionary.rawValue }
  }

  /// A set of Foundation classes, stored as one bit for each.
  struct Set {
    private var bits: UInt64 = 0

    init(where isMember: (FoundationClass) -> Bool) {
      for ordinal in 0..<2 * Family.count where FoundationClass(ordinal: ordinal).map(isMember) == true {
        bits |= 1 << ordinal
      }
    }

    func contains(_ known: FoundationClass) -> Bool { bits >> known.ordinal & 1 == 1 }
  }

  private struct Description {
    let type: AnyClass
    let classes: [ObjectIdentifier]
    let names: [String]
  }

  let family: Family
  let isMutable: Bool

  init(_ family: Family, isMutable: Bool = false) {
    self.family = family
    self.isMutable = isMutable
  }

  init?(ordinal: Int) {
    guard ordinal >= 0, let family = Family(rawValue: ordinal / 2) else { return nil }
    self.init(family, isMutable: ordinal & 1 == 1)
  }

  /// Identifies a Foundation class, or one of Foundation's private subclasses of it. Returns nil for a user's subclass.
  init?(_ type: AnyClass) {
    for candidate in KeyedArchive.ancestry(of: type) {
      if let ordinal = Self.descriptions.firstIndex(where: { $0.type == candidate }) {
        self.init(ordinal: ordinal)
        return
      }
      guard isFoundations(candidate) else { break }
    }
    return nil
  }

  init?(named name: ByteView) {
    guard name.matches("NS") || name.matches("__NS") else { return nil }
    if name.equals("NSArray") {
      self.init(.array)
    } else if name.equals("NSDictionary") {
      self.init(.dictionary)
    } else if name.equals("NSDate") {
      self.init(.date)
    } else if name.equals("NSDecimalNumber") {
      self.init(.decimal)
    } else if name.equals("NSAutoLocale") {
      self.init(.locale)
    } else if name.equals("__NSLocalTimeZone") {
      self.init(.timeZone)
    } else {
      self.init(ordinal: Self.descriptions.firstIndex { name.equals(text: $0.names[0]) } ?? -1)
    }
  }

  var ordinal: Int { 2 * family.rawValue + (isMutable ? 1 : 0) }
  var name: String { ancestry[0] }
  var ancestry: [String] { Self.descriptions[ordinal].names }

  /// Whether this class is `type` or a subclass of it.
  func isKind(of type: Any.Type) -> Bool { Self.descriptions[ordinal].classes.contains(ObjectIdentifier(type)) }

  private static let descriptions: [Description] = Family.allCases.flatMap { family in
    let (immutable, mutable): (AnyClass, AnyClass?) = classes(of: family)
    return [immutable, mutable ?? immutable].map { type in
      let classes = KeyedArchive.ancestry(of: type)
      let names = (family == .decimal ? ["NSDecimalNumberPlaceholder"] : []) + classes.map { String(describing: $0) }
      return Description(type: type, classes: classes.map { ObjectIdentifier($0) }, names: names)
    }
  }

  private static func classes(of family: Family) -> (immutable: AnyClass, mutable: AnyClass?) {
    switch family {
    case .string: (NSString.self, NSMutableString.self)
    case .data: (NSData.self, NSMutableData.self)
    case .number: (NSNumber.self, nil)
    case .decimal: (NSDecimalNumber.self, nil)
    case .date: (NSDate.self, nil)
    case .null: (NSNull.self, nil)
    case .array: (NSArray.self, NSMutableArray.self)
    case .dictionary: (NSDictionary.self, NSMutableDictionary.self)
    case .set: (NSSet.self, NSMutableSet.self)
    case .orderedSet: (NSOrderedSet.self, NSMutableOrderedSet.self)
    case .countedSet: (NSCountedSet.self, nil)
    case .attributedString: (NSAttributedString.self, NSMutableAttributedString.self)
    case .url: (NSURL.self, nil)
    case .uuid: (NSUUID.self, nil)
    case .timeZone: (NSTimeZone.self, nil)
    case .locale: (NSLocale.self, nil)
    case .value: (NSValue.self, nil)
    case .indexSet: (NSIndexSet.self, NSMutableIndexSet.self)
    case .indexPath: (NSIndexPath.self, nil)
    }
  }
}
