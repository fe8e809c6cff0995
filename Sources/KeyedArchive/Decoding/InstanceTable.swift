/// An object in the archive, with the class to create for it.
typealias StoredInstance = (node: Node, plan: AnyPlan)

struct WeakObject {
  weak var object: AnyObject?
}

/// The objects that a decode has created, and the fields that wait for their values.
struct InstanceTable: ~Copyable {
  /// The object whose fields are being read.
  struct Owner {
    var position: Int32 = -1
    /// Its object in the plist.
    var index: Int32 = -1
  }

  struct WaitingField {
    let owner: Owner
    unowned(unsafe) let layout: RecordLayout
    let field: Int
    let value: Slot
  }

  /// Marks in `positions` an entry that was searched for objects, but not created yet.
  static var searched: Int32 { -2 }
  static var absent: Int32 { -1 }

  /// Nil while an object's initialiser runs.
  var objects = Buffer<AnyObject?>()
  /// For each entry of `$objects`, its position in `objects`.
  var positions = Buffer<Int32>()
  /// `Codable` classes have no stored name, so one entry can be read as several.
  var codablePositions: [UInt64: Int32] = [:]
  var owner = Owner()
  var waiting: [WaitingField] = []
  /// Set once a field has had to wait, or an object was handed out during its initialiser.
  var hasIncompleteObjects = false
  var isBuildingBottomUp = false
  /// Set while decoding for code that looks into the values at once: a hash or a migration.
  var needsCompleteValues = false
  /// Set while fields are filled early for a migration, where a `cycle` error only means that a field goes on waiting.
  var isOnTrial = false
  /// The fields that a migration may have seen empty, although they hold more than a way back.
  var unseen: [WaitingField] = []
  var components = ComponentFinder()
  var unownedTargets: [WeakObject] = []
  private var links = Buffer<(holder: Int32, held: Int32)>()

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
