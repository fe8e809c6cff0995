/// The class instances that an `EncodingSession` has seen, by identity, and the dependencies between them.
struct InstanceRegister: ~Copyable {
  enum State { case reserved, writing, written }

  /// How the value being written is reached from the innermost `@Archivable` object around it.
  enum Link {
    /// Through declared types, which the decoder follows without recursion.
    case visible
    /// Through a property that can be set later.
    case waiting
    /// Through a model's own coding methods or an untyped collection, where the decoder may have to recurse.
    case hidden
  }

  struct Entry {
    /// The object, retained so that a temporary one's address is not reused for another object.
    let object: AnyObject
    var place: Reference
    var state = State.reserved
    /// Whether the archive refers to the object anywhere besides the reference that caused it to be written.
    var hasFurtherReferences = false
  }

  var entries = Buffer<Entry>()
  /// An open-addressed hash table by object address. A slot holds an index into `entries` plus one, or zero if free.
  private var table = Buffer<UInt32>()
  /// Objects that are queued to be written later, which keeps the recursion shallow.
  var postponed: [(entry: Int, plan: AnyPlan)] = []
  /// The index in `entries` of the object that cannot be created without the value being written, if there is one.
  var dependent: Int?
  var link = Link.visible
  /// The index in `entries` of the innermost object being written that is not one of Foundation's, or -1.
  var innermostModel = -1
  /// The number of untyped collections that are open inside `innermostModel`.
  var collectionDepth = 0
  var dependencies: [(dependent: Int, needed: Int)] = []
  var mayHaveDependencyCycle = false
  var unownedTargets: [(entry: Int, key: String)] = []

  /// Returns an object's index in `entries`. For a new object, it returns nil and records the index `entries.count` for
  /// it, so the caller must append the entry next.
  @inline(__always)
  mutating func findOrAdd(_ object: AnyObject) -> Int? {
    if entries.count * 2 >= table.count { expect(count: max(8, entries.count * 2)) }
    var probe = probe(for: object)
    while table[probe.place] != 0 {
      let position = Int(table[probe.place] - 1)
      if entries[position].object === object { return position }
      probe.advance()
    }
    table[probe.place] = UInt32(truncatingIfNeeded: entries.count + 1)
    return nil
  }

  /// Empties the register for reuse. Call it only after a successful archive, which has reset the other properties.
  mutating func removeAll() {
    link = .visible
    guard entries.count > 0 else { return }
    entries.truncate(to: 0)
    for place in 0..<table.count { table[place] = 0 }
    dependencies = []
    mayHaveDependencyCycle = false
    unownedTargets = []
  }

  mutating func expect(count: Int) {
    guard count * 2 > table.count else { return }
    entries.reserve(additional: count - entries.count)
    table = Buffer(repeating: 0, count: 1 << (Int.bitWidth - (2 * count - 1).leadingZeroBitCount))
    for position in 0..<entries.count {
      var probe = probe(for: entries[position].object)
      while table[probe.place] != 0 { probe.advance() }
      table[probe.place] = UInt32(position + 1)
    }
  }

  @inline(__always)
  private func probe(for object: AnyObject) -> AddressProbe {
    AddressProbe(address: UInt64(UInt(bitPattern: ObjectIdentifier(object))), tableSize: table.count)
  }
}
