extension Archives {
  /// Lets launch arguments such as `-volume 0.8 -isMuted YES` override preferences, as they do for `UserDefaults`.
  ///
  /// The overrides apply to all copies of this `Archives`, and are never stored. Call this before reading or observing
  /// a preference. A later call replaces all earlier overrides.
  ///
  /// Setting an overridden preference stores the new value, but reads still return the argument. If the argument does
  /// not fit the preference's type, reading the preference throws `typeMismatch`.
  public func overridePreferences(with arguments: [String] = CommandLine.arguments) {
    var texts: [String: String] = [:]
    for (name, text) in zip(arguments, arguments.dropFirst()) where Self.isName(name) && !Self.isName(text) {
      texts[String(name.dropFirst())] = text
    }
    store.launchArguments.withLock { $0 = texts }
  }

  /// Returns whether an argument is a name such as `-volume`, and not a value such as `-1`.
  private static func isName(_ argument: String) -> Bool {
    argument.hasPrefix("-") && argument.count > 1 && Double(argument) == nil
  }
}

extension Preference {
  /// Converts a launch argument to the preference's type, trying it as a string, an integer, a real number, a Boolean
  /// and a property list, in that order.
  func value(ofArgument text: String, in archives: Archives) throws -> Value {
    let flag = ["yes": true, "true": true, "1": true, "no": false, "false": false, "0": false][text.lowercased()]
    let meanings: [PlistValue?] = [
      .string(text), Int64(text).map(PlistValue.integer), Double(text).map(PlistValue.real), flag.map(PlistValue.bool),
      try? PlistValue(data: Data(text.utf8)),
    ]
    for case let plist? in meanings {
      let outcome = Result { try value(in: plist.encoded(as: .binary), of: archives) }
      if case .success(let value) = outcome { return value }
    }
    return try archives.store.screening(key) {
      throw ArchiveError(
        .typeMismatch, "the launch argument is no \(Value.self)", remedy: "Correct it, or leave it out.")
    }
  }
}
