/// Reads keyed archives and plain property lists into typed values. The requested type is the allow-list.
public struct Unarchiver: Sendable {
  /// Further types that may stand where their superclass, a protocol of theirs or `Any` is declared.
  public var allowedTypes: [Any.Type]
  /// Class names in archives, and the types to read them as. These types are allowed too.
  public var aliases: [String: Any.Type]
  /// Classes that are allowed although they only support `NSCoding`. For trusted data only.
  package var trustedClasses: [AnyClass]
  /// What is too large to read.
  public var limits: ArchiveLimits

  /// Whether an object of a class that is not allowed is read as its nearest superclass that is. It keeps its class and its
  /// other fields, and is written with them again.
  public var readsUnknownSubclasses = false

  /// For tests that compare the two paths.
  @_spi(Testing) public var paths = CodingPaths.both

  /// Set only while ``ModelVersions`` looks at samples.
  var layoutLog: LayoutLog?

  /// Creates an unarchiver.
  public init(
    allowing allowedTypes: [Any.Type] = [], aliases: [String: Any.Type] = [:],
    trusting trustedClasses: [AnyClass] = [], limits: ArchiveLimits = ArchiveLimits()
  ) {
    self.allowedTypes = allowedTypes
    self.aliases = aliases
    self.trustedClasses = trustedClasses
    self.limits = limits
  }

  /// All types that the caller has allowed, in whichever way.
  package var listedTypes: [Any.Type] { allowedTypes + aliases.values + trustedClasses.map { $0 as Any.Type } }

  /// Decodes the value under `topKey` of a keyed archive, or the whole of a plain property list.
  ///
  /// The format is detected from the content. A failure anywhere in the graph fails the whole call.
  public func decode<Value>(_ type: Value.Type, from data: Data, topKey: String = "root") throws -> Value {
    try decode(data, plan: PlanCache.borrowedPlan(for: type), topKey: topKey)
  }

  /// Decodes all top keys of a keyed archive together, as the properties of a struct or the entries of a dictionary.
  public func decodeTopKeys<Value>(_ type: Value.Type, from data: Data) throws -> Value {
    try decode(data, plan: PlanCache.borrowedPlan(for: type), topKey: nil)
  }

  /// Decodes a value that is about to be edited, and gives what it has no place for to `keep`.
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
    // The general path reports a list that is not valid.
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
        // The general path reads any other form, and says what is wrong with a damaged one.
      }
    }
    guard paths != .fast else { throw FastPath.Declined() }
    return try DecodingSession.decode(binary, options: self, root: plan, topKey: topKey, within: outer, keeping: keep)
  }
}
