/// A weak reference that can be stored in a collection.
struct WeakObject {
  weak var object: AnyObject?
}

/// The objects that a decode has created or is creating, so that each stored object is shared by all references to it.
///
/// An object is identified by its position, which counts up in the order in which initialisers start.
///
/// Creating an object can be restarted. Suppose that A's initialiser decodes a hand-written B, which calls
/// `allowCycles` and then decodes A. A second attempt at A starts, gets the published B, and finishes. That object
/// replaces the first attempt at A.
final class ObjectTable {
  /// The key under which an object is looked up.
  enum Identity {
    /// The object cannot be referred to again, as when it is stored inline.
    case none
    /// The object's UID.
    case entry(Int32)
    /// An `AnyPlan.id` and a UID. `Codable` classes have no stored name, so one entry of `$objects` can be decoded as
    /// several classes.
    case codable(UInt64)
  }

  /// The object whose fields are being read, and which therefore holds the objects that are decoded meanwhile.
  struct Owner {
    var position: Int32 = -1
    /// The index of the object's record in the plist.
    var index: Int32 = -1
  }

  private let reader: ArchiveReader
  /// The objects, indexed by position. An element is nil while its initialiser runs, unless `publish` was called.
  private var objects = Buffer<AnyObject?>()
  /// Maps the UID of each entry of `$objects` to its position in `objects`, or to -1 if its creation has not started.
  private var positions = Buffer<Int32>()
  private var codablePositions: [UInt64: Int32] = [:]
  /// The position of the innermost object that has allowed cycles and whose initialiser is still running.
  private var published: Int32 = -1
  /// Maps the position of each attempt that was restarted to the position of the attempt that replaced it.
  private var replaced: [Int32: Int32] = [:]
  /// The positions of each object and of an object that was handed to it, for `releaseHoldersFirst`.
  private var links = Buffer<(holder: Int32, held: Int32)>()
  private(set) var owner = Owner()

  init(_ reader: ArchiveReader) { self.reader = reader }

  var isEmpty: Bool { objects.count == 0 }
  /// A counter that grows whenever an object is handed to an owner.
  var useCount: Int { links.count }
  /// Whether a later attempt has already created the object whose initialiser is running.
  var isOwnerReplaced: Bool { !replaced.isEmpty && replaced[owner.position] != nil }

  // MARK: Finding objects

  /// The object at a position. It is nil while its initialiser runs (unless `publish` was called), and after `drop`.
  subscript(position: Int32) -> AnyObject? { objects[Int(position)] }

  /// Returns the position of the object with this identity, or nil if its creation has not started.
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

  /// Returns the object at a position, and records that the current owner holds it. Returns nil if it does not exist
  /// yet.
  @inline(__always)
  func use(_ position: Int32) -> AnyObject? {
    guard let object = objects[Int(position)] else { return nil }
    noteUse(of: position)
    return object
  }

  /// Whether an unfinished object can be restarted, because a hand-written object that it is decoding has since called
  /// `allowCycles`. The second attempt gets that object instead of recursing into it.
  func canBeginAgain(_ position: Int32) -> Bool { published > position }

  /// Whether nothing but this table holds the object at a position.
  func isOrphan(_ position: Int32) -> Bool { isKnownUniquelyReferenced(&objects[Int(position)]) }

  /// The UID and position of each object whose creation has started. Objects of `Codable` classes come first.
  var decodedEntries: [(uid: Int, position: Int32)] {
    let codable = codablePositions.sorted { $0.key < $1.key }.map { (Int($0.key & 0xFFFF_FFFF), $0.value) }
    return codable + (0..<positions.count).filter { positions[$0] >= 0 }.map { ($0, positions[$0]) }
  }

  // MARK: Creating objects

  /// Runs `make` to create an object, which is the current owner of whatever `make` decodes. If a later attempt has
  /// created the object meanwhile, that object is returned instead, even if `make` throws.
  ///
  /// If `make` throws after publishing its object, other objects may hold the unfinished one, and `didLeak` is called.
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

  /// Runs `work` with `other` as the current owner. That is an existing object, or `Owner()` for none.
  func working<Result>(for other: Owner, _ work: () throws -> Result) rethrows -> Result {
    let outer = exchange(&owner, with: other)
    defer { owner = outer }
    return try work()
  }

  /// Makes the object that is being created available to the objects that refer back to it, before its initialiser
  /// returns. Returns false if no object is being created.
  func publish(_ object: AnyObject) -> Bool {
    guard owner.position >= 0 else { return false }
    objects[Int(owner.position)] = object
    published = owner.position
    return true
  }

  /// Forgets which object has this identity, so that the next request creates a new one.
  func forget(_ identity: Identity) { register(identity, at: nil) }

  /// Forgets which object has this identity, and releases the table's reference to that object.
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

  /// Releases the objects that nothing else holds, each before the objects that it holds. Releasing the head of a long
  /// chain last would deallocate the chain recursively, and overflow the stack.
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

  /// Returns the object that replaced the current attempt, if there is one. That object then also replaces the
  /// `earlier` attempt.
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
