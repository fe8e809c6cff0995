/// Writes an archive on the fast path, taking each field from the macro's generated code.
///
/// Unlike ``EncodingSession`` it cannot share objects. It only detects an object that occurs twice, and then declines.
final class FastWriter: ArchiveWriter {
  /// Where a value is being written, which decides how a number or nil is stored.
  enum Role {
    /// Under a key of an object, where numbers are stored inline.
    case field
    /// In an array, where nil is `NSNull`.
    case element
    /// Anywhere else, such as the root or inside an optional. A number then gets an entry in `$objects`.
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

  /// Returns the number itself for a field. For any other role, it returns a reference to the number's entry in
  /// `$objects`.
  @inline(__always)
  func number(_ leaf: Leaf, as role: Role) throws -> Leaf { role == .field ? leaf : try box(leaf).leaf }

  /// Reserves the entry in `$objects` for an object. Throws `Declined` if the object has been written before.
  @inline(__always)
  func place(for object: AnyObject) throws -> Reference {
    guard writtenObjects.insert(ObjectIdentifier(object)) else { throw FastPath.Declined() }
    return reserve()
  }

  /// Writes one value of the `@Archivable` type that `plan` is for, calling `write` for its fields. Throws `Declined`
  /// if it is nested deeper than `FastPath.maxDepth`.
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
