import Synchronization

/// What all archives that open with one `@Archivable` type begin with: the header's keys, the class names and the type's keys.
///
/// They are most of a small archive. So the writer keeps a session that has written them, and a reader that finds the same
/// bytes knows these objects by their numbers. Any other archive takes the general way, with the same result.
///
/// `@unchecked Sendable` because only `spare` changes, and a session that is taken from there has one owner.
final class Template: @unchecked Sendable {
  /// The objects that every archive of ours has, by their numbers in the plist.
  struct Header {
    var null, classKey, className, classes, version, versionNumber, archiver, archiverName, top, root, objects: Leaf
  }

  /// For any other root.
  static let bare = Template(nil)

  private let plan: AnyPlan?
  private let layout: RecordLayout?
  let header: Header
  let leaves: BinaryPlist.Opening
  /// For each of the leaves, what `DecodingSession.target(ofKey:at:in:)` says if it is one of the type's keys, else -1.
  private let targets: [Int]
  private let flatShape: FlatRecord.Shape?
  private let spare = Atomic<Unmanaged<EncodingSession>?>(nil)

  init(_ plan: AnyPlan?) {
    let session = EncodingSession(leaves: Archiver())
    let keys = session.writeNames(of: plan)
    (self.plan, layout, header, leaves) = (plan, plan?.layout, session.header, session.writer.opening)
    var targets = [Int](repeating: -1, count: leaves.count)
    for (position, key) in keys.enumerated() {
      guard let layout, case let name = layout.fields[position].key, name.utf8.allSatisfy({ $0 < 128 }),
        !name.hasPrefix("$"),
        let field = layout.field(guess: position, where: { $0 == name })
      else { continue }
      targets[Int(key)] = 2 * field
    }
    self.targets = targets
    flatShape = plan?.layout.flatMap { [header] layout in
      FlatRecord.Shape(of: layout, header: header, name: session.writer.string(layout.name), keys: keys)
    }
  }

  var readsFlatRecords: Bool { flatShape != nil }

  /// Throws for an archive that has to take the general way.
  @inline(__always)
  func flatRecord(in bytes: ByteView) throws -> FlatRecord {
    let plist = try BinaryPlist(bytes)
    guard plist.begins(with: leaves), let flatShape else { throw FlatRecord.otherForm }
    return try FlatRecord(plist, shape: flatShape)
  }

  @inline(__always)
  func target(ofKey index: Int, in layout: RecordLayout) -> Int {
    layout === self.layout && index < targets.count ? targets[index] : -1
  }

  @inline(__always)
  func archive(_ options: Archiver, audit: SaveAudit?, root: (EncodingSession) throws -> Reference) throws -> Data {
    var session =
      spare.exchange(nil, ordering: .acquiring)?.takeRetainedValue() ?? EncodingSession(opening: plan, options)
    session.reopen(options, audit: audit)
    let data = try session.archive { try root(session) }
    if let audit { audit.expect(repeatedBytes: session.writer.repeatedBytes) }
    // A model can have kept its encoder.
    if data.count <= Self.largestKept, isKnownUniquelyReferenced(&session) {
      session.rewind()
      spare.exchange(.passRetained(session), ordering: .acquiringAndReleasing)?.release()
    }
    return data
  }

  /// In bytes of archive. It bounds the memory that each type keeps.
  private static var largestKept: Int { 4096 }
}

extension AnyPlan {
  /// Plans are never released, so neither is this.
  final var template: Template {
    if let known = lazyTemplate.load(ordering: .acquiring) { return known.takeUnretainedValue() }
    let new = Unmanaged.passRetained(Template(self))
    let earlier = lazyTemplate.compareExchange(expected: nil, desired: new, ordering: .acquiringAndReleasing).original
    if earlier != nil { new.release() }
    return (earlier ?? new).takeUnretainedValue()
  }
}
