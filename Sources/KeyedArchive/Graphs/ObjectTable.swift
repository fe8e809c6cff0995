struct WeakObject {
  weak var object: AnyObject?
}

/// The objects that a decode has created or is creating, so that each stored one is created once.
///
/// An object is named by its position, which counts up in the order in which initialisers begin.
final class ObjectTable {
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

  private let reader: ArchiveReader
  /// Nil while an object's initialiser runs.
  private var objects = Buffer<AnyObject?>()
  /// For each entry of `$objects`, its position in `objects`, or -1.
  private var positions = Buffer<Int32>()
  private var codablePositions: [UInt64: Int32] = [:]
  /// The position of the innermost object that has allowed cycles and whose initialiser is still running.
  private var published: Int32 = -1
  /// For an object that was begun again, the position that took over from the earlier one.
  private var replaced: [Int32: Int32] = [:]
  private var links = Buffer<(holder: Int32, held: Int32)>()
  private(set) var owner = Owner()

  init(_ reader: ArchiveReader) { self.reader = reader }

  var isEmpty: Bool { objects.count == 0 }
  /// It grows whenever the owner is handed an object.
  var useCount: Int { links.count }
  /// Whether a later attempt has made the object whose initialiser is running.
  var isOwnerReplaced: Bool { !replaced.isEmpty && replaced[owner.position] != nil }

  // MARK: Finding objects

  /// Nil while its initialiser runs, and after it was dropped.
  subscript(position: Int32) -> AnyObject? { objects[Int(position)] }

  /// Nil if no object has been begun for it.
  @inline(__always)
  func position(of identity: Identity) -> Int32? {
    let position: Int32 =
      switch identity {
      case .none: -1
      case .entry(let uid): Int(uid) < positions.count ? positions[Int(uid)] : -1
      case .codable(let key): codablePositions[key] ?? -1
      }
    return position >= 0 ? position : nil
  }

  func exists(_ node: Node) -> Bool { position(of: node.identity).map { objects[Int($0)] != nil } == true }

  func isBeingCreated(_ node: Node) -> Bool { position(of: node.identity) != nil && !exists(node) }

  /// Hands an object to the owner. Nil while its initialiser runs.
  @inline(__always)
  func use(_ position: Int32) -> AnyObject? {
    guard let object = objects[Int(position)] else { return nil }
    noteUse(of: position)
    return object
  }

  /// Whether an unfinished object waits for a hand-written one that has allowed cycles since. Begun again, it will get that.
  func canBeginAgain(_ position: Int32) -> Bool { published > position }

  /// Whether nothing but this table holds an object.
  func isOrphan(_ position: Int32) -> Bool { isKnownUniquelyReferenced(&objects[Int(position)]) }

  /// Each entry of `$objects` that an object was begun for, with that one's position. `Codable` ones come first.
  var decodedEntries: [(uid: Int, position: Int32)] {
    let codable = codablePositions.sorted { $0.key < $1.key }.map { (Int($0.key & 0xFFFF_FFFF), $0.value) }
    return codable + (0..<positions.count).filter { positions[$0] >= 0 }.map { ($0, positions[$0]) }
  }

  // MARK: Creating objects

  /// Runs `make` as the owner of whatever it decodes. If that throws after it has published its object, others may hold
  /// the object, and `didLeak` is called.
  @inline(__always)
  func create(_ identity: Identity, _ node: Node, make: () throws -> AnyObject, didLeak: (any Error) throws -> Void)
    throws -> AnyObject
  {
    let position = Int32(truncatingIfNeeded: objects.count)
    let earlier = self.position(of: identity)
    let outer = (owner: owner, published: published)
    objects.append(nil)
    noteUse(of: position)
    owner = Owner(position: position, index: node.object.index)
    register(identity, at: position)
    defer {
      owner = outer.owner
      published = outer.published
    }
    do {
      let object = try make()
      if isOwnerReplaced, let other = replacement(handingOn: earlier) { return other }
      objects[Int(position)] = object
      if let earlier { replaced[earlier] = position }
      return object
    } catch {
      if let other = replacement(handingOn: earlier) { return other }
      register(identity, at: earlier)
      if published == position { try didLeak(error) }
      throw error
    }
  }

  /// Decodes on behalf of an object that exists, or of none.
  func working<Result>(for other: Owner, _ work: () throws -> Result) rethrows -> Result {
    let outer = exchange(&owner, with: other)
    defer { owner = outer }
    return try work()
  }

  /// Makes the object that is being created available to those that refer back to it. False if there is none.
  func publish(_ object: AnyObject) -> Bool {
    guard owner.position >= 0 else { return false }
    objects[Int(owner.position)] = object
    published = owner.position
    return true
  }

  /// The next to ask for this identity gets a new object.
  func forget(_ identity: Identity) { register(identity, at: nil) }

  /// The same, and the table lets go of the object.
  func drop(_ identity: Identity) {
    if let position = position(of: identity) { objects[Int(position)] = nil }
    forget(identity)
  }

  func removeAll() {
    guard objects.count > 0 else { return }
    releaseHoldersFirst()
    objects.truncate(to: 0)
    positions.truncate(to: 0)
    links.truncate(to: 0)
    if !codablePositions.isEmpty { codablePositions = [:] }
    if !replaced.isEmpty { replaced = [:] }
  }

  /// Releasing a long chain at once would overflow the stack.
  private func releaseHoldersFirst() {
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
  }

  @inline(__always)
  private func register(_ identity: Identity, at position: Int32?) {
    switch identity {
    case .none: break
    case .entry(let uid):
      if positions.count == 0 { positions.append(-1, times: reader.objectCount) }
      positions[Int(uid)] = position ?? -1
    case .codable(let key): codablePositions[key] = position
    }
  }

  @inline(__always)
  private func noteUse(of position: Int32) {
    if owner.position >= 0 { links.append((owner.position, position)) }
  }

  /// The object that a later attempt has made for the owner, if there is one.
  private func replacement(handingOn earlier: Int32?) -> AnyObject? {
    guard let final = replaced[owner.position] else { return nil }
    objects[Int(owner.position)] = nil
    if let earlier { replaced[earlier] = final }
    return objects[Int(final)]
  }
}

extension Node {
  var identity: ObjectTable.Identity { uid >= 0 ? .entry(uid) : .none }
}
