struct WeakObject {
  weak var object: AnyObject?
}

/// The objects that a decode has created or is creating, and the fields that wait for their values.
struct InstanceTable: ~Copyable {
  /// What an object is found by again.
  enum Identity {
    case none
    case entry(Int32)
    /// `Codable` classes have no stored name, so one entry can be read as several.
    case codable(UInt64)
  }

  /// The object whose fields are being read.
  struct Owner {
    var position: Int32 = -1
    /// Its object in the plist.
    var index: Int32 = -1
  }

  struct WaitingField {
    let owner: Owner
    let field: Int32
    let value: Slot
  }

  /// Nil while an object's initialiser runs.
  var objects = Buffer<AnyObject?>()
  /// For each entry of `$objects`, its position in `objects`, or -1.
  var positions = Buffer<Int32>()
  var codablePositions: [UInt64: Int32] = [:]
  var owner = Owner()
  /// The position of the innermost object that has allowed cycles and whose initialiser is still running.
  var published: Int32 = -1
  /// For an object that was begun again, the position that took over from the earlier one.
  var replaced: [Int32: Int32] = [:]
  /// The plist object whose migration is running, or -1.
  var migrating: Int32 = -1
  /// The records of the objects being created whose migrations have run, for when one is begun again.
  var migrated: [_FieldReader] = []
  var waiting = Buffer<WaitingField>()
  /// Set once a field has had to wait, or an object was handed out during its initialiser.
  var hasIncompleteObjects = false
  var unownedTargets: [WeakObject] = []
  private var links = Buffer<(holder: Int32, held: Int32)>()

  var useCount: Int { links.count }
  var isOwnerReplaced: Bool { !replaced.isEmpty && replaced[owner.position] != nil }

  @inline(__always)
  func position(of identity: Identity) -> Int32 {
    switch identity {
    case .none: -1
    case .entry(let uid): Int(uid) < positions.count ? positions[Int(uid)] : -1
    case .codable(let key): codablePositions[key] ?? -1
    }
  }

  @inline(__always)
  mutating func register(_ identity: Identity, at position: Int32, entryCount: Int) {
    switch identity {
    case .none: break
    case .entry(let uid):
      if positions.count == 0 { positions.append(-1, times: entryCount) }
      positions[Int(uid)] = position
    case .codable(let key): codablePositions[key] = position < 0 ? nil : position
    }
  }

  /// Each entry of `$objects` that an object was begun for, with that one's position. `Codable` ones come first.
  var decodedEntries: [(uid: Int, position: Int)] {
    let codable = codablePositions.sorted { $0.key < $1.key }.map { (Int($0.key & 0xFFFF_FFFF), Int($0.value)) }
    return codable + (0..<positions.count).filter { positions[$0] >= 0 }.map { ($0, Int(positions[$0])) }
  }

  func exists(_ node: Node) -> Bool {
    let position = position(of: node.identity)
    return position >= 0 && objects[Int(position)] != nil
  }

  func isBeingCreated(_ node: Node) -> Bool { position(of: node.identity) >= 0 && !exists(node) }

  /// Makes the object that is being created available to those that refer back to it.
  mutating func publish(_ object: AnyObject) {
    guard owner.position >= 0 else { return }
    (objects[Int(owner.position)], published, hasIncompleteObjects) = (object, owner.position, true)
  }

  /// Queues a field of the object that is being created.
  mutating func putOff(field: Int, value: Slot) {
    hasIncompleteObjects = true
    waiting.append(WaitingField(owner: owner, field: Int32(field), value: value))
  }

  @inline(__always)
  mutating func noteUse(of position: Int32) {
    if owner.position >= 0 { links.append((owner.position, position)) }
  }

  /// Lets go of every object, each before those it holds, since releasing a long chain at once overflows the stack.
  mutating func release() {
    defer { objects.truncate(to: 0) }
    guard links.count > 64 else { return }
    var firstLink = [Int32](repeating: -1, count: objects.count)
    var nextLink = [Int32](repeating: -1, count: links.count)
    for link in 0..<links.count {
      nextLink[link] = firstLink[Int(links[link].holder)]
      firstLink[Int(links[link].holder)] = Int32(link)
    }
    var candidates = Array(0..<objects.count)
    while let position = candidates.popLast() {
      guard isKnownUniquelyReferenced(&objects[position]) else { continue }
      objects[position] = nil
      var link = Int(firstLink[position])
      while link >= 0 {
        candidates.append(Int(links[link].held))
        link = Int(nextLink[link])
      }
    }
    links.truncate(to: 0)
  }
}

extension Node {
  var identity: InstanceTable.Identity { uid >= 0 ? .entry(uid) : .none }
}
