extension EncodingSession {
  private static let booleanClass: AnyClass = type(of: NSNumber(value: true))

  /// Writes an immutable string, data, number or null, which archives store by value. Returns nil for any other object,
  /// whose identity must be tracked.
  func plainValue(_ object: AnyObject, of known: FoundationClass) throws -> Reference? {
    guard !known.isMutable else { return nil }
    switch known.family {
    case .string: return try string(Self.downcast(object, to: NSString.self) as String)
    case .data: return try box(data(Data(referencing: Self.downcast(object))))
    case .number: return try box(leaf(for: Self.downcast(object)))
    case .null: return try nsNull()
    default: return nil
    }
  }

  func write(_ object: AnyObject, of known: FoundationClass, at place: Reference) throws {
    let anyPlan = PlanCache.plan(for: Any.self)
    switch known.family {
    case .array:
      let members = Self.members(of: try Self.downcast(object))
      try collection(.array, isMutable: known.isMutable, at: place) {
        try push(members) { try anyPlan.encodeElement($0, to: self).leaf }
      }
    case .set:
      let members = try Self.downcast(object, to: NSSet.self).allObjects
      try unordered(.set, isMutable: known.isMutable, at: place, keys: members, keyPlan: anyPlan)
    case .dictionary:
      let dictionary: NSDictionary = try Self.downcast(object)
      let keys = dictionary.allKeys.map(Self.unwrapped)
      if case .archive = purpose, known.isMutable, dictionary[StoredNames.typeName] != nil {
        throw ArchiveError(
          .unsupported, "in an NSMutableDictionary, the key \(StoredNames.typeName) is reserved",
          remedy: "Use a Swift dictionary or an NSDictionary.")
      }
      let values = Self.values(of: dictionary, forKeys: keys)
      try unordered(.dictionary, isMutable: known.isMutable, at: place, keys: keys, keyPlan: anyPlan) {
        try anyPlan.encode(values[$0], to: self)
      }
    default:
      try self.object(known, at: place) { try putFields(of: object, family: known.family, anyPlan: anyPlan) }
    }
  }

  private func putFields(of object: AnyObject, family: FoundationClass.Family, anyPlan: Plan<Any>) throws {
    switch family {
    case .string: put("NS.string", plist.string(try Self.downcast(object, to: NSString.self) as String))
    case .data: put("NS.data", try data(Data(referencing: Self.downcast(object))))
    case .decimal: try Self.downcast(object, to: NSDecimalNumber.self).decimalValue.putFields(in: self)
    case .date: (try Self.downcast(object, to: NSDate.self) as Date).putFields(in: self)
    case .url: try (Self.downcast(object, to: NSURL.self) as URL).putFields(in: self)
    case .uuid: try (Self.downcast(object, to: NSUUID.self) as UUID).putFields(in: self)
    case .timeZone: try (Self.downcast(object, to: NSTimeZone.self) as TimeZone).putFields(in: self)
    case .locale: try (Self.downcast(object, to: NSLocale.self) as Locale).putFields(in: self)
    case .indexSet: try (Self.downcast(object, to: NSIndexSet.self) as IndexSet).putFields(in: self)
    case .indexPath: try (Self.downcast(object, to: NSIndexPath.self) as IndexPath).putFields(in: self)
    case .value: try Self.downcast(object, to: NSValue.self).special().putFields(in: self)
    case .attributedString: try putFields(of: Self.downcast(object, to: NSAttributedString.self))
    case .orderedSet:
      let members = try Self.downcast(object, to: NSOrderedSet.self).array
      if members.count > CollisionAccount.freeCount { audit?.isCostly = true }
      for (position, member) in members.enumerated() {
        put("NS.object.\(position)", try anyPlan.encode(member, to: self).leaf)
      }
    case .countedSet:
      let set: NSCountedSet = try Self.downcast(object)
      let members = set.allObjects
      audit?.isCostly = true
      put("NS.count", try integer(members.count))
      for (position, index) in try anyPlan.stableOrder(of: members, in: self).enumerated() {
        put("NS.object\(position)", try anyPlan.encode(members[index], to: self).leaf)
        put("NS.count\(position)", try integer(set.count(for: members[index])))
      }
    case .number, .null, .array, .set, .dictionary: preconditionFailure("These have no fields of their own")
    }
  }

  private func putFields(of text: NSAttributedString) throws {
    put("NSString", try string(text.string).leaf)
    var runs: [[String: Any]] = []
    var lengthsAndIndexes: [Int] = []
    text.enumerateAttributes(in: NSRange(location: 0, length: text.length)) { attributes, range, _ in
      lengthsAndIndexes += [range.length, runs.count]
      runs.append(Dictionary(attributes.map { ($0.rawValue, $1) }) { first, _ in first })
    }
    audit?.expect(values: runs.reduce(0) { $0 + 64 * $1.count }, bytes: 6 * text.length)
    // A single run has a shorter stored form, but Foundation on Linux cannot read it, so always write the general form.
    if !runs.isEmpty {
      put("NSAttributes", try PlanCache.plan(for: [[String: Any]].self).encode(runs, to: self).leaf)
      put("NSAttributeInfo", try packed(lengthsAndIndexes))
    }
  }

  private func leaf(for number: NSNumber) -> Leaf {
    if type(of: number) == Self.booleanClass { return bool(number.boolValue) }
    return switch number.typeEncoding {
    case "f": plist.real(number.floatValue)
    case "d": plist.real(number.doubleValue)
    case "Q", "L": plist.integer(unsigned: number.uint64Value)
    default: plist.integer(number.int64Value)
    }
  }

  private static func downcast<Object: AnyObject>(_ object: AnyObject, to: Object.Type = Object.self) throws -> Object {
    guard let typed = object as? Object else {
      throw ArchiveError(.unsupported, "\(type(of: object)) is no \(Object.self)")
    }
    return typed
  }

  // On Linux the usual accessors return bridged Swift copies of the members, which lose their identity and mutability.
  // So these two functions read the members in other ways on Linux.

  private static func members(of array: NSArray) -> [Any] {
    #if canImport(ObjectiveC)
      Array(array)
    #else
      Mirror(reflecting: array).children.map { unwrapped($0.value) }
    #endif
  }

  private static func values(of dictionary: NSDictionary, forKeys keys: [Any]) -> [Any] {
    #if canImport(ObjectiveC)
      dictionary.objects(forKeys: keys, notFoundMarker: NSNull())
    #else
      // `allKeys` and `allValues` come from the same Swift dictionary, so they are in the same order.
      dictionary.allValues.map(unwrapped)
    #endif
  }

  /// Unwraps a Swift value from the private box class in which Foundation's collections store it.
  private static func unwrapped(_ member: Any) -> Any {
    type(of: member) == boxClass ? NSArray(array: [member]).object(at: 0) : member
  }

  private static let boxClass: Any.Type? = Mirror(reflecting: NSArray(array: [Purpose.archive])).children.first.map {
    type(of: $0.value)
  }
}
