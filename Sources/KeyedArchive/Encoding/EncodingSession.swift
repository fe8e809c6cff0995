/// Writes any value on the general path: it keeps track of objects, and of what the models' own code does.
final class EncodingSession: ArchiveWriter {
  enum Purpose: Equatable {
    case archive
    /// A throwaway archive whose bytes order the members of a set.
    case fingerprint(followsReferences: Bool)
    /// A throwaway archive on its way to another coder, which leaves `NSCoding` objects as they are.
    case bridge
    /// A throwaway archive that gives a migration's value its property's type, and leaves the models' objects as they are.
    case conversion
  }

  /// What most archives never need.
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
  /// The first failure that the model's code could have ignored.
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

  /// Writes an archive with the session that this thread used last, if there is one.
  @inline(__always)
  static func archive(
    with template: Borrowed<Template>, options: Archiver, audit: SaveAudit?, root: (EncodingSession) throws -> Reference
  ) throws -> Data {
    var session = spare.take() ?? EncodingSession(options, purpose: .archive)
    session.begin(with: template, options: options, audit: audit)
    session.isOpen = true
    // After a failure the session is dropped, with whatever it was in the middle of.
    let data = try session.archive { try root(session) }
    session.endAudit()
    guard data.count <= largestReusedArchive else { return data }
    session.instances.removeAll()
    session.extras = Extras()
    // A model can have kept its encoder, which must stay closed.
    if isKnownUniquelyReferenced(&session) { spare.keep(session) }
    return data
  }

  /// Whether some values stand in other forms than those that the macro writes.
  var hasOwnForms: Bool { extras.coder != nil || extras.restorer?.hasChangedForms == true }

  /// With `asTopKeys`, the root's fields become the archive's top keys.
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

  /// The keys and values of a record or dictionary in turn. Its own entry is emptied.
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

  /// From here on, a coder that a model has kept refuses to work.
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
