/// Reads keyed archives and plain property lists into typed values.
///
/// An archive cannot make it create arbitrary classes. The allowed types are the requested type, the types that it
/// declares, and those that you list in ``allowedTypes`` or ``aliases``.
public struct Unarchiver: Sendable {
  /// Additional types that may be decoded where a model declares their superclass, one of their protocols, or `Any`.
  public var allowedTypes: [Any.Type]
  /// Class names in archives, and the types to read them as. These types are allowed too.
  public var aliases: [String: Any.Type]
  /// Classes that are allowed although they only support `NSCoding`. For trusted data only.
  package var trustedClasses: [AnyClass]
  /// The bounds on the size and depth of what is read.
  public var limits: ArchiveLimits

  /// Whether an object of a class that is not allowed is read as its nearest allowed superclass.
  ///
  /// The stored class name and the subclass's fields are remembered, and are written again when the object is archived.
  public var readsUnknownSubclasses = false

  /// Restricts decoding to the fast path or the general path, for tests that compare the two.
  @_spi(Testing) public var paths = CodingPaths.both

  /// Collects the `RecordLayout` of each decoded type. It is set only while `ModelVersions` decodes samples.
  var layoutLog: LayoutLog?

  /// Creates an unarchiver.
  ///
  /// - Parameters:
  ///   - allowedTypes: Additional types that may be decoded where a model declares their superclass, one of their
  ///     protocols, or `Any`.
  ///   - aliases: Class names in archives, and the types to read them as. These types are allowed too.
  ///   - trustedClasses: Classes that are allowed although they support only `NSCoding`. Use it only for trusted data.
  ///   - limits: The bounds on an archive's size and depth.
  public init(
    allowing allowedTypes: [Any.Type] = [], aliases: [String: Any.Type] = [:],
    trusting trustedClasses: [AnyClass] = [], limits: ArchiveLimits = ArchiveLimits()
  ) {
    self.allowedTypes = allowedTypes
    self.aliases = aliases
    self.trustedClasses = trustedClasses
    self.limits = limits
  }

  /// All types that the caller has allowed: as allowed types, through aliases, or as trusted classes.
  package var listedTypes: [Any.Type] { allowedTypes + aliases.values + trustedClasses.map { $0 as Any.Type } }

  /// Decodes the value under `topKey` of a keyed archive, or the whole of a plain property list.
  ///
  /// The format is detected from the content. A failure anywhere in the graph fails the whole call.
  ///
  /// - Parameters:
  ///   - type: The type of the result.
  ///   - data: A keyed archive or a property list, in binary, XML or OpenStep format.
  ///   - topKey: The top-level key of the value in a keyed archive. It is ignored for a plain property list.
  /// - Returns: The decoded value.
  /// - Throws: An ``ArchiveError``, most often of one of these kinds:
  ///   - `corrupt` if the data is damaged or is not a property list.
  ///   - `disallowedClass` if the archive names a class that is not allowed.
  ///   - `typeMismatch` if a stored value does not fit the type that it is read as.
  ///   - `missingValue` if `topKey` is absent, or a property without a default has no value.
  ///   - `tooNew` if a later version of the model or of ArchiveKit wrote the archive.
  ///   - `cycle` if objects refer to each other in a way that cannot be rebuilt.
  ///   - `limit` if the archive exceeds ``limits``, or nests too deep for the thread's stack.
  ///   - `unsupported` if a type cannot be decoded, or `configuration` if the names of types clash.
  ///   - `model` if a model's own code throws an error of its own, which is then the `underlyingError`.
  /// - Complexity: O(*n*) in the number of values decoded, which ``limits`` bounds. Binary data is read in place, and
  ///   text is first converted to binary in memory.
  public func decode<Value>(_ type: Value.Type, from data: Data, topKey: String = "root") throws -> Value {
    try decode(data, plan: PlanCache.borrowedPlan(for: type), topKey: topKey)
  }

  /// Decodes all top-level keys of a keyed archive together, as the properties of a struct or the entries of a
  /// dictionary.
  ///
  /// - Throws: An ``ArchiveError``, for the same reasons as `decode(_:from:topKey:)`.
  /// - Complexity: O(*n*) in the number of values decoded, which ``limits`` bounds.
  public func decodeTopKeys<Value>(_ type: Value.Type, from data: Data) throws -> Value {
    try decode(data, plan: PlanCache.borrowedPlan(for: type), topKey: nil)
  }

  /// Decodes a value that will be edited and saved again. Stored data that the model has no property for is passed to
  /// `keep`, so that the save can restore it.
  package func decode<Value>(_ type: Value.Type, from data: Data, keeping keep: (Leftovers) -> Void) throws -> Value {
    try withoutActuallyEscaping(keep) {
      try decode(data, plan: PlanCache.borrowedPlan(for: type), topKey: "root", keeping: $0)
    }
  }

  func decode<Value>(
    _ data: Data, plan: Borrowed<AnyPlan>, topKey: String?, within outer: ArchiveReader? = nil,
    keeping keep: ((Leftovers) -> Void)? = nil
  ) throws -> Value {
    try limits.checkSize(data.count)
    return try ByteView.lendingGenerically(data) { bytes in
      if bytes.matches("bplist") {
        return try decode(binary: bytes, plan: plan, topKey: topKey, within: outer, keeping: keep)
      }
      try outer?.charge(values: bytes.count / 4)
      let binary = try BinaryPlist.data(ofDocument: data, limits: limits)
      return try ByteView.lending(binary) {
        try decode(binary: $0, plan: plan, topKey: topKey, within: outer, keeping: keep)
      }
    }
  }

  private func allowsFastPath(for root: Borrowed<AnyPlan>) -> Bool {
    guard paths != .general, layoutLog == nil else { return false }
    if allowedTypes.isEmpty, aliases.isEmpty, trustedClasses.isEmpty { return true }
    // If the allow-list is invalid, use the general path, which reports the error.
    return (try? AllowList.list(for: self, root: root.object).leavesNamesAlone) == true
  }

  private func decode<Value>(
    binary: ByteView, plan: Borrowed<AnyPlan>, topKey: String?, within outer: ArchiveReader?,
    keeping keep: ((Leftovers) -> Void)?
  ) throws -> Value {
    if topKey == "root", outer == nil, case let fastPath = plan.use({ $0.fastPath }),
      fastPath.use({ $0.coversRoot }), allowsFastPath(for: plan)
    {
      do {
        return try plan.use(as: Value.self) { plan in
          try fastPath.use { try $0.read(binary, plan: plan, limits: limits) }
        }
      } catch {
        // Fall back to the general path, which reads what the fast path declines and reports any real error.
      }
    }
    guard paths != .fast else { throw FastPath.Declined() }
    return try DecodingSession.decode(binary, options: self, root: plan, topKey: topKey, within: outer, keeping: keep)
  }
}
