extension NativeClass {
  static let calendars = [calendar, components, interval]

  private static let calendar = NativeClass(["NSCalendar"], otherNames: ["_NSAutoCalendar"], twin: Calendar.self) {
    fields in
    if try fields.optional(StoredNames.autoupdating) == true || fields.className == "_NSAutoCalendar" {
      return Calendar.autoupdatingCurrent.object
    }
    try fields.session.reader.charge(values: 64)
    guard let object = NSCalendar(identifier: .init(rawValue: try fields.required("NS.identifier"))) else {
      throw ArchiveError(.typeMismatch, "this system does not know the stored calendar")
    }
    var calendar = Calendar(object)
    calendar.locale = try fields.optional("NS.locale") ?? calendar.locale
    calendar.timeZone = try fields.optional("NS.timezone") ?? calendar.timeZone
    calendar.firstWeekday = try fields.weekdays("NS.firstwkdy") ?? calendar.firstWeekday
    calendar.minimumDaysInFirstWeek = try fields.weekdays("NS.mindays") ?? calendar.minimumDaysInFirstWeek
    return calendar.object
  } write: { object, sink in
    let calendar = Calendar(object)
    try sink.put("NS.identifier", object.calendarIdentifier.rawValue)
    try sink.put("NS.locale", calendar.locale)
    try sink.put("NS.timezone", calendar.timeZone)
    try sink.put("NS.firstwkdy", calendar.firstWeekday)
    try sink.put("NS.mindays", calendar.minimumDaysInFirstWeek)
    if calendar == .autoupdatingCurrent { try sink.put(StoredNames.autoupdating, true) }
  }

  private static var parts: KeyValuePairs<String, WritableKeyPath<DateComponents, Int?>> {
    [
      "NS.era": \.era, "NS.year": \.year, "NS.quarter": \.quarter, "NS.month": \.month, "NS.day": \.day,
      "NS.hour": \.hour, "NS.minute": \.minute, "NS.second": \.second, "NS.nanosec": \.nanosecond,
      "NS.weekOfYear": \.weekOfYear, "NS.weekOfMonth": \.weekOfMonth, "NS.yearForWOY": \.yearForWeekOfYear,
      "NS.weekday": \.weekday, "NS.weekdayOrdinal": \.weekdayOrdinal, "AK.dayOfYear": \.dayOfYear,
    ]
  }

  /// The form of `NSDateComponents`. A component that is not set is either absent or stored as `Int.max`.
  private static let components = NativeClass(["NSDateComponents"], twin: DateComponents.self) { fields in
    var components = try DateComponents(calendar: fields.optional("NS.calendar"))
    components.timeZone = try fields.optional("NS.timezone")
    for (key, part) in parts {
      components[keyPath: part] = try fields.optional(key, as: Int.self).flatMap { $0 == .max ? nil : $0 }
    }
    if try fields.optional("NS.isLeapMonth") == true { components.isLeapMonth = true }
    return components.object
  } write: { object, sink in
    let components = DateComponents(object)
    for (key, part) in parts { try sink.put(key, components[keyPath: part] ?? (key.hasPrefix("NS") ? .max : nil)) }
    try sink.put("NS.isLeapMonth", components.isLeapMonth)
    try sink.put("NS.calendar", components.calendar?.object)
    try sink.put("NS.timezone", components.timeZone)
  }

  private static let interval = NativeClass(["NSDateInterval"], twin: DateInterval.self) { fields in
    let start: Date = try fields.required("NS.startDate")
    let duration =
      try fields.optional("NS.duration") ?? fields.required("NS.endDate", as: Date.self).timeIntervalSince(start)
    guard duration >= 0 else { throw fields.invalid("NS.endDate", "lies before the start") }
    return NSDateInterval(start: start, duration: duration)
  } write: { interval, sink in
    try sink.put("NS.startDate", interval.startDate)
    try sink.put("NS.endDate", interval.endDate)
    try sink.put("NS.duration", interval.duration)
  }
}

extension StoredFields {
  fileprivate func weekdays(_ key: String) throws -> Int? {
    guard let count: Int = try optional(key) else { return nil }
    guard (1...7).contains(count) else { throw invalid(key, "is not between 1 and 7") }
    return count
  }
}

extension Calendar: TwinValue {
  init(_ object: NSCalendar) { self = object as Self }
  var object: NSCalendar { self as NSCalendar }

  static func checkCodableForm(_ node: Node, in session: DecodingSession) throws {
    try session.reader.charge(values: 16)
    _ = try ["firstWeekday", "minimumDaysInFirstWeek"].map(StoredFields(node, in: session).weekdays)
  }
}

extension DateComponents: TwinValue {
  init(_ object: NSDateComponents) { self = object as Self }
  var object: NSDateComponents { self as NSDateComponents }
}

extension DateInterval: TwinValue {
  init(_ object: NSDateInterval) { self = object as Self }
  var object: NSDateInterval { self as NSDateInterval }

  static func checkCodableForm(_ node: Node, in session: DecodingSession) throws {
    let fields = try StoredFields(node, in: session)
    guard try fields.optional("duration") ?? 0.0 >= 0 else { throw fields.invalid("duration", "is negative") }
  }
}
