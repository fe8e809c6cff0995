/// Writes on the fast path. The macro's code hands it each field, and it only has to notice an object that comes twice.
final class FastWriter: ArchiveWriter {
  /// Where a value stands, which decides how a number or nil is stored.
  enum Role {
    /// Under a key of an object, where numbers stand inline.
    case field
    /// In an array, where nil is `NSNull`.
    case element
    /// Anywhere else.
    case entry
  }

  private var writtenObjects = AddressSet()

  private static let spare = ThreadSlot<FastWriter>()

  @inline(__always)
  static func archive<Value>(
    _ value: Value, plan: Plan<Value>, with template: Borrowed<Template>, options: Archiver, audit: SaveAudit?
  ) throws -> Data {
    let writer = spare.take() ?? FastWriter()
    writer.writtenObjects.removeAll()
    writer.begin(with: template, options: options, audit: audit)
    let data = try writer.finish(root: plan.write(value, as: .entry, to: writer))
    if data.count <= largestReusedArchive { spare.keep(writer) }
    return data
  }

  /// A number as its role needs it.
  @inline(__always)
  func number(_ leaf: Leaf, as role: Role) throws -> Leaf { role == .field ? leaf : try box(leaf).leaf }

  /// The entry for an object, which must not have been written before.
  @inline(__always)
  func place(for object: AnyObject) throws -> Reference {
    guard writtenObjects.insert(ObjectIdentifier(object)) else { throw FastPath.Declined() }
    return reserve()
  }

  /// Writes a record of `plan`, whose fields `write` gives.
  @inline(__always)
  func record(
    of plan: AnyPlan, layout: RecordLayout, at place: Reference? = nil, _ write: (_FieldWriter) throws -> Void
  )
    throws -> Reference
  {
    guard depth < FastPath.maxDepth else { throw FastPath.Declined() }
    try descend()
    defer { ascend() }
    let fields = try _FieldWriter(plan, layout: layout, in: self, as: .fast(Borrowed(self)))
    try write(fields)
    return try endRecord(fields, of: plan, layout: layout, at: place)
  }

  override func expect(factor: Int) {
    super.expect(factor: factor)
    writtenObjects.expect(count: min(writtenObjects.count * factor, 1 << 20))
  }

  private func finish(root: Leaf) throws -> Data {
    put(HeaderLeaf.root, root)
    let data = try closeArchive(in: &plist, limits: options.limits, hasOwnForms: false)
    endAudit()
    return data
  }
}
