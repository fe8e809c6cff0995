/// Collects, during one encode, whatever could keep an unarchiver with the given limits from loading the archive.
/// ``LoadCheck`` uses it to decide whether a trial load is needed.
final class SaveAudit {
  private let limits: ArchiveLimits
  /// The set of choices seen. A choice is a hash of a type that the reader will have to select, the declared type, and
  /// the `context`. `choiceList` has the same hashes as an array.
  private var choices = SmallCache()
  private(set) var choiceList: [UInt64] = []
  /// The types that were written where a protocol, `Any` or a superclass was declared, with their stored names.
  private(set) var namedTypes: [(plan: AnyPlan, name: String)] = []
  /// Where values are now being written: a hash of the enclosing hand-written class and its key, with three flags.
  ///
  /// Bit 0 is set inside an untyped collection, bit 1 inside a hashed one, and bit 2 among its keys.
  var context: UInt64 = 0
  /// Whether loading may come near a limit.
  var isCostly = false
  /// Whether some reference is weak, conditional or to an object still being written, and so may be part of a cycle.
  var hasBackReferences = false
  /// Whether the archive has hand-written classes or hashed objects. A cycle through those may be impossible to
  /// rebuild, which only running the model's own code can show.
  var hasDelicateCycles = false
  /// Whether some type is `Encodable` but not `Decodable`. The archive is then meant to be loaded as another type.
  var isWriteOnly = false
  private var expectedValues = 0
  private var expectedBytes = 0

  /// A generous estimate of the stack that a reader needs for one level of nesting.
  private static var stackPerLevel: UInt { 16 << 10 }

  init(limits: ArchiveLimits) { self.limits = limits }

  /// Returns the depth up to which a value is certain to load. It is conservative, since a reader counts some levels
  /// twice, and needs more stack for each than a writer.
  func depthThatSurelyLoads(on stack: StackGuard, within writerLimits: ArchiveLimits) -> Int {
    let levels = Int(stack.room / Self.stackPerLevel) - 8
    return min(levels, limits.maxObjectDepth / 2, limits.maxDepth / 2, writerLimits.maxObjectDepth)
  }

  /// Records that a value of type `actual` is written where `declared` is expected. Returns true the first time in this
  /// context.
  @discardableResult
  func note(_ actual: AnyPlan, where declared: AnyPlan) -> Bool {
    let choice = Self.mix(context, SmallCache.key(declared.id, Int(actual.id))) | 1
    guard choices.value(for: choice) == nil else { return false }
    choices.insert(0, for: choice)
    choiceList.append(choice)
    return true
  }

  /// Starts the context for the value that a hand-written class stores under a key. Returns the context to restore.
  func enter(key: String, of planID: Int32) -> UInt64 {
    let number = key.utf8.reduce(UInt64(planID)) { $0 &* 0x100_0000_01B3 ^ UInt64($1) }
    return exchange(&context, with: number << 3)
  }

  /// Starts the context for a dictionary's keys or a set's members. Returns the context to restore.
  func enterKeys() -> UInt64 { exchange(&context, with: context | 4) }

  func note(_ actual: AnyPlan, named name: String) { namedTypes.append((actual, name)) }

  /// Adds to the estimate of what a reader will charge beyond the archive's size, and sets `isCostly` near a limit.
  func expect(values: Int = 0, bytes: Int = 0) {
    expectedValues += min(values, 1 << 40)
    expectedBytes += min(bytes, 1 << 40)
    if expectedValues > limits.maxExpansion / 2 || expectedBytes > limits.maxSize / 4 { isCostly = true }
  }

  /// Adds the highest cost of reading one of Apple's classes: that of a calendar in values, and that of a character
  /// set's bitmap in bytes.
  func expectNativeValue() { expect(values: 128, bytes: 140_000) }

  /// Adds the cost of long text that is stored once for several references. A reader may copy, hash or parse it for
  /// each.
  func expect(repeatedBytes: Int) {
    if repeatedBytes > 0 { expect(values: repeatedBytes, bytes: repeatedBytes) }
  }

  static func mix(_ first: UInt64, _ second: UInt64) -> UInt64 {
    let product = (first ^ 0x2545_F491_4F6C_DD1D).multipliedFullWidth(by: second ^ 0x9E37_79B9_7F4A_7C15)
    return product.high ^ product.low
  }
}

extension EncodingSession {
  /// Runs `write` for a collection that the reader will create as a Foundation collection. It sets a flag in
  /// `SaveAudit.context`, since Foundation's rules then apply to the members.
  @inline(__always)
  func inUntypedCollection(_ plan: AnyPlan, _ write: () throws -> Reference) rethrows -> Reference {
    guard let audit else { return try write() }
    let outer = audit.context
    defer { audit.context = outer }
    // Record only which kinds of collection enclose the value, and not their order, to keep the number of contexts
    // small.
    audit.context |= plan.hashedChild != nil || plan.foundationClass?.family != .array && !plan.isArray ? 3 : 1
    return try write()
  }
}
