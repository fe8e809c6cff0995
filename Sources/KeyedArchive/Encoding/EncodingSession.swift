/// The state of one encode on the general path, which can write any archivable value (compare `FastPath`).
///
/// It adds to `ArchiveWriter` what `FastWriter` lacks: object identity, cycles, and support for the models' own
/// `Codable` and `NSCoding` methods.
final class EncodingSession: ArchiveWriter {
  enum Purpose: Equatable {
    case archive
    /// A temporary archive of one set member or dictionary key, whose bytes decide where it is sorted.
    case fingerprint(followsReferences: Bool)
    /// A `ScratchArchive` that passes a value to or from another coder. `NSCoding` objects pass through unencoded.
    case bridge
    /// A `ScratchArchive` that converts a value set by a migration to its property's type. The models' objects pass
    /// through unencoded.
    case conversion
  }

  /// State that most archives never need, grouped so that it can be reset at once.
  struct Extras {
    var coder: EncodingCoder?
    var classes: [[String]: Leaf] = [:]
    var fingerprints: [ObjectIdentifier: (object: AnyObject, bytes: Data)] = [:]
    var digests: Digests?
    var copiedObjects: [ObjectIdentifier: (source: RetainedObjects, places: [UInt32: Reference])] = [:]
    var externals: [AnyObject] = []
    var substitutes: [Substitute]?
    var restorer: LeftoverRestorer?
    var namedTypes: NamedTypes?
    var collisions = CollisionAccount()
  }

  let purpose: Purpose
  var instances = InstanceRegister()
  /// The first error that the model's code could have caught and ignored. The archive fails with it at the end.
  var failure: (any Error)?
  var codingPath: [any CodingKey] = []
  var extras = Extras()
  private var isOpen = true

  private static let spare = ThreadSlot<EncodingSession>()

  init(_ options: Archiver, purpose: Purpose) {
    self.purpose = purpose
    super.init()
    begin(with: Borrowed(Template.bare), options: options, audit: nil)
  }

  /// Writes an archive, reusing this thread's spare session if there is one.
  @inline(__always)
  static func archive(
    with template: Borrowed<Template>, options: Archiver, audit: SaveAudit?, root: (EncodingSession) throws -> Reference
  ) throws -> Data {
    var session = spare.take() ?? EncodingSession(options, purpose: .archive)
    session.begin(with: template, options: options, audit: audit)
    session.isOpen = true
    // If this throws, the session is not kept for reuse, since its state may be inconsistent.
    let data = try session.archive { try root(session) }
    session.endAudit()
    guard data.count <= largestReusedArchive else { return data }
    session.instances.removeAll()
    session.extras = Extras()
    // If a model has kept its encoder, the encoder still refers to this session, which must then stay closed.
    if isKnownUniquelyReferenced(&session) { spare.keep(session) }
    return data
  }

  /// Whether some values may be stored in other forms than the macro writes. See `StoredNames.ownForms`.
  var hasOwnForms: Bool { extras.coder != nil || extras.restorer?.hasChangedForms == true }

  /// Encodes the root and returns the finished archive. With `asTopKeys`, the root's fields become the top-level keys.
  func archive(asTopKeys: Bool = false, root encodeRoot: () throws -> Reference) throws -> Data {
    defer { close() }
    let root: Reference
    do {
      root = try encodeRoot()
      try finishInstances(root: root)
    } catch {
      throw ArchiveError(wrapping: error)
    }
    if let failure { throw ArchiveError(wrapping: failure) }
    let topKeys = asTopKeys ? try takeFields(of: root) : nil
    stack.truncate(to: 0)
    if let topKeys {
      for leaf in topKeys { stack.append(leaf) }
    } else {
      put(HeaderLeaf.root, root.leaf)
    }
    return try closeArchive(in: &plist, limits: options.limits, hasOwnForms: hasOwnForms)
  }

  /// Returns the alternating keys and values of the root object or dictionary, and sets its `$objects` entry to nil.
  /// Throws `unsupported` for any other root, and for one that the graph refers back to.
  private func takeFields(of root: Reference) throws -> [Leaf] {
    if instances.entries.count > 0, instances.entries[0].place.uid == root.uid,
      instances.entries[0].hasFurtherReferences
    {
      throw ArchiveError(.unsupported, "top keys cannot be made of an object that another one refers to")
    }
    var leaves: [Leaf] = []
    try revising(root: root) { revision in
      let reader = revision.reader
      let node = try reader.entry(Int(root.uid))
      let isObject = try reader.isModelObject(node)
      guard try isObject || reader.isDictionary(node) && reader.member("$class", of: node) == nil else {
        throw ArchiveError(
          .unsupported, "top keys can only be made of a struct, a class, or a dictionary without the key $class")
      }
      let entries = try reader.fields(of: node)
      for (position, key) in try reader.texts(of: entries.keys).enumerated() where key != "$class" {
        leaves += [plist.string(key), Leaf(try reader.elementIndex(position, of: entries.values))]
      }
    }
    objects[Int(root.uid)] = HeaderLeaf.null
    return leaves
  }

  /// Ends the session, so that a coder that a model has kept can no longer write to it.
  func close() {
    extras.coder?.session = nil
    isOpen = false
  }

  @inline(__always)
  func checkOpen() throws {
    guard isOpen else { throw ArchiveError(.unsupported, "an encoder was used after encoding had ended") }
  }

  override func expect(factor: Int) {
    super.expect(factor: factor)
    instances.expect(count: min(instances.entries.count * factor, 1 << 20))
  }
}
