/// The objects that an archive refers to, by identity.
struct InstanceRegister: ~Copyable {
  enum State { case reserved, writing, written }

  /// The way from the innermost `@Archivable` object to the value now being written.
  enum Link {
    /// Through declared types, which the decoder follows without recursion.
    case visible
    /// Through a property that can be set later.
    case waiting
    /// Through code or untyped collections, into which the decoder may have to recurse.
    case hidden
  }

  struct Entry {
    /// Held so that a temporary object's address is not used again.
    let object: AnyObject
    var place: Reference
    var state = State.reserved
    /// Whether there is a reference to it other than the one that has it written.
    var hasFurtherReferences = false
  }

  var entries = Buffer<Entry>()
  /// An open-addressed table by identity: an entry's position plus one, or zero where free.
  private var table = Buffer<UInt32>()
  /// Objects left for later, which keeps the recursion shallow.
  var postponed: [(entry: Int, plan: AnyPlan)] = []
  /// The object that cannot be created without the value now being written.
  var dependent: Int?
  var link = Link.visible
  /// The entry of the innermost object being written that is not Foundation's, and the untyped collections inside it.
  var innermostModel = -1
  var collectionDepth = 0
  var dependencies: [(dependent: Int, needed: Int)] = []
  var mayHaveDependencyCycle = false
  var unownedTargets: [(entry: Int, key: String)] = []

  /// The position of an object's entry. Without one, the position of the next entry is noted for it.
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

  /// For a register whose archive was finished.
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
