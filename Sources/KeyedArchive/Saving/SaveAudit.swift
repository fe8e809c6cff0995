/// What the writer has met that could keep a reader with the same settings from loading the archive.
final class SaveAudit {
  private let limits: ArchiveLimits
  /// A number for each kind of place at which the archive names a type, with that type.
  private var choices = SmallCache()
  private(set) var choiceList: [UInt64] = []
  /// The types that were written where a protocol, `Any` or a superclass was declared, with their stored names.
  private(set) var namedTypes: [(plan: AnyPlan, name: String)] = []
  /// A number for the key of the hand-written class, or the collection, inside which values are now being written.
  ///
  /// Its lowest three bits say whether they are in an untyped collection, in a hashed one, and among its keys.
  var context: UInt64 = 0
  /// Whether loading may come near a limit.
  var isCostly = false
  var hasBackReferences = false
  /// Whether a cycle could be one that cannot be rebuilt, which only the model's own code can show.
  var hasDelicateCycles = false
  /// Whether some type cannot decode at all, so that the archive is meant to be loaded as another.
  var isWriteOnly = false
  private var expectedValues = 0
  private var expectedBytes = 0

  /// What a reader can need of the stack for one level, with much to spare.
  private static var stackPerLevel: UInt { 16 << 10 }

  init(limits: ArchiveLimits) { self.limits = limits }

  /// A reader counts some levels twice, and needs more of the stack for each than a writer.
  func depthThatSurelyLoads(on stack: StackGuard, within writerLimits: ArchiveLimits) -> Int {
    let levels = Int(stack.room / Self.stackPerLevel) - 8
    return min(levels, limits.maxObjectDepth / 2, limits.maxDepth / 2, writerLimits.maxObjectDepth)
  }

  /// Returns whether it is the first of its kind.
  @discardableResult
  func note(_ actual: AnyPlan, where declared: AnyPlan) -> Bool {
    let choice = Self.mix(context, SmallCache.key(declared.id, Int(actual.id))) | 1
    guard choices.value(for: choice) == nil else { return false }
    choices.insert(0, for: choice)
    choiceList.append(choice)
    return true
  }

  /// Begins the value that a hand-written class stores under a key. Returns the context to go back to.
  func enter(key: String, of planID: Int32) -> UInt64 {
    let number = key.utf8.reduce(UInt64(planID)) { $0 &* 0x100_0000_01B3 ^ UInt64($1) }
    return exchange(&context, with: number << 3)
  }

  /// Begins the keys of a dictionary or the members of a set. Returns the context to go back to.
  func enterKeys() -> UInt64 { exchange(&context, with: context | 4) }

  func note(_ actual: AnyPlan, named name: String) { namedTypes.append((actual, name)) }

  /// Adds to what a reader will count beyond the archive's size.
  func expect(values: Int = 0, bytes: Int = 0) {
    expectedValues += min(values, 1 << 40)
    expectedBytes += min(bytes, 1 << 40)
    if expectedValues > limits.maxExpansion / 2 || expectedBytes > limits.maxSize / 4 { isCostly = true }
  }

  /// The dearest of these are a calendar, and a character set, whose bitmap can have this size.
  func expectNativeValue() { expect(values: 128, bytes: 140_000) }

  /// Long text that stands once for several references. A reader copies, hashes or parses it for each.
  func expect(repeatedBytes: Int) {
    if repeatedBytes > 0 { expect(values: repeatedBytes, bytes: repeatedBytes) }
  }

  static func mix(_ first: UInt64, _ second: UInt64) -> UInt64 {
    let product = (first ^ 0x2545_F491_4F6C_DD1D).multipliedFullWidth(by: second ^ 0x9E37_79B9_7F4A_7C15)
    return product.high ^ product.low
  }
}

extension EncodingSession {
  /// Runs `write` for a collection that the reader will make as one of Foundation's, whose rules then hold for its members.
  @inline(__always)
  func inUntypedCollection(_ plan: AnyPlan, _ write: () throws -> Reference) rethrows -> Reference {
    guard let audit else { return try write() }
    let outer = audit.context
    defer { audit.context = outer }
    // Only the kinds of collection around a value count, and not their order, so that there are few contexts.
    audit.context |= plan.hashedChild != nil || plan.foundationClass?.family != .array && !plan.isArray ? 3 : 1
    return try write()
  }
}
