// Writing the undecoded values that ``RetainedObjects`` kept from another archive.
extension EncodingSession {
  /// What to write for a kept reference whose entry was also decoded, into an object that is still alive.
  enum LiveObjects {
    /// The object, in its current state.
    case written
    /// The object if the model refers to it too, and otherwise the kept copy.
    case writtenIfShared
  }

  /// An undecided `writtenIfShared` reference. It points to the place reserved for the live object, and `resolve` fills
  /// that place with the kept copy if the model never writes the object.
  struct Substitute {
    let entry: Int
    let uid: UInt32
    let source: RetainedObjects
  }

  private struct Copying {
    let source: RetainedObjects?
    let liveObjects: LiveObjects
    var pending: [(uid: UInt32, place: Reference)] = []
  }

  /// Writes a kept value and the entries that it refers to, and returns it for use as the value of an object's key.
  func copy(_ value: PlistValue, from source: RetainedObjects?, liveObjects: LiveObjects = .written) throws -> Leaf {
    try copyingEntries(Copying(source: source, liveObjects: liveObjects)) { try copy(value, &$0) }
  }

  /// Writes a kept value and the entries that it refers to, and returns a reference to it, as a collection needs.
  func reference(to value: PlistValue, in source: RetainedObjects?, liveObjects: LiveObjects = .written) throws
    -> Reference
  {
    guard case .uid(let uid) = value else {
      // Write text through `string`, since an entry with the bare text "$null" would load as nil.
      return try value.string.map(string) ?? fill(nil, with: copy(value, from: source, liveObjects: liveObjects))
    }
    return try copyingEntries(Copying(source: source, liveObjects: liveObjects)) { try place(for: uid, &$0) }
  }

  /// Fills the place of a `Substitute`, if it is still empty after everything else has been written. It writes the live
  /// object if the model refers to that weakly, and otherwise the kept copy.
  func resolve(_ substitute: Substitute) throws {
    let entry = instances.entries[substitute.entry]
    guard entry.state == .reserved else { return }
    guard !entry.hasFurtherReferences else {
      _ = try PlanCache.plan(forErased: type(of: entry.object)).encodeErased(entry.object, to: self)
      return
    }
    instances.entries[substitute.entry].state = .written
    try copyingEntries(Copying(source: substitute.source, liveObjects: .writtenIfShared)) {
      $0.pending.append((substitute.uid, entry.place))
    }
  }

  private func copyingEntries<Result>(_ copying: Copying, _ start: (inout Copying) throws -> Result) throws -> Result {
    // Treat kept references as ones that can be set later, so that they never count as a cycle that cannot be rebuilt.
    // Only the build that knows these values could judge their cycles, and that build has already written them.
    let outerDependent = instances.dependent
    let outerLink = instances.link
    instances.dependent = nil
    instances.link = .waiting
    defer {
      instances.dependent = outerDependent
      instances.link = outerLink
    }
    var copying = copying
    let result = try start(&copying)
    while let (uid, place) = copying.pending.popLast() {
      try fill(place, with: copy(copying.source?.entries[uid] ?? .string("$null"), &copying))
    }
    return result
  }

  private func copy(_ value: PlistValue, _ copying: inout Copying) throws -> Leaf {
    try descend()
    defer { ascend() }
    let start = stack.count
    switch value {
    case .uid(let uid): return try place(for: uid, &copying).leaf
    case .array(let members), .set(let members):
      for member in members { stack.append(try copy(member, &copying)) }
      return plist.array(popping: &stack, from: start)
    case .dictionary(let dictionary):
      for member in dictionary.sortedEntries.flatMap({ [$0.key, $0.value] }) {
        stack.append(try copy(member, &copying))
      }
      return plist.dictionary(popping: &stack, from: start)
    default: return plist.leaf(value)
    }
  }

  private func place(for uid: UInt32, _ copying: inout Copying) throws -> Reference {
    guard let source = copying.source, source.entries[uid] != .string("$null") else { return null }
    if let object = source.decoded[uid]?.object {
      guard copying.liveObjects == .writtenIfShared, purpose == .archive else {
        return try PlanCache.plan(forErased: type(of: object)).encodeErased(object, to: self)
      }
      let entry = entry(for: object)
      if extras.substitutes == nil { extras.substitutes = [] }
      extras.substitutes?.append(Substitute(entry: entry, uid: uid, source: source))
      return instances.entries[entry].place
    }
    let key = ObjectIdentifier(source)
    if let known = extras.copiedObjects[key]?.places[uid] { return known }
    let place = reserve()
    extras.copiedObjects[key, default: (source, [:])].places[uid] = place
    copying.pending.append((uid, place))
    return place
  }
}
