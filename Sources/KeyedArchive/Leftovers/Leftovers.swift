import Synchronization

/// What an archive had for an object or root value that the model has no property for, such as fields that a newer
/// build added. It is kept from loading until saving, so that saving does not lose that data.
///
/// ``LeftoverCollector`` makes it, and ``LeftoverRestorer`` writes it back.
///
/// `@unchecked Sendable` is safe because it changes only before it is handed out.
package final class Leftovers: @unchecked Sendable {
  let outline: ValueOutline
  /// The structs that an earlier save found removed. All objects of that save share one list.
  var removed: RemovedValues?
  /// The stored names of the class and its superclasses, if they are to be written instead of the object's own.
  var classNames: [String]?
  /// Whether values must be saved in the forms that `outline` lists, for hand-written classes that read them.
  var keepsForms = false
  /// The `ValueOutline.kind` of each enum case to which a later build has added values. Such a case must be written as
  /// an object, not as just its name.
  var extendedCases: Set<Int> = []

  init(_ outline: ValueOutline) { self.outline = outline }

  /// A hash of the fields that the model knows, so it is equal for values that the model cannot tell apart.
  package var digest: Int { outline.digest }
}

/// The structs with unknown fields that had been removed when their object was last saved. They are kept because an
/// undo can bring them back.
final class RemovedValues {
  let values: [ValueOutline]

  init(_ values: [ValueOutline]) { self.values = values }
}

/// The ``Leftovers`` of the loaded values from which a root that is being saved may have been made.
package struct Predecessors {
  /// The leftovers of the value that the root replaces.
  var replaced: Leftovers?
  /// The leftovers of values that were loaded from other store keys, each under its `Leftovers.digest`.
  var others: [Int: Leftovers]

  package init(replaced: Leftovers?, others: [Int: Leftovers] = [:]) {
    self.replaced = replaced
    self.others = others
  }

  /// Chooses the `Leftovers` for the saved root. A root that equals a value from another key counts as moved from that
  /// key, unless it is also a small edit of the value that it replaces.
  func leftovers(for saved: ValueOutline) -> Leftovers? {
    let isEdit =
      replaced.map { $0.outline.identifier == saved.identifier && !$0.outline.differsMuch(from: saved) } == true
    let likeliest = isEdit ? replaced : others[saved.digest] ?? replaced
    return likeliest?.outline.kind == saved.kind && likeliest?.outline.isList == saved.isList ? likeliest : nil
  }
}

/// A global side table that attaches ``Leftovers`` to objects of any class. The macro does not add a stored property
/// for this, since that would change what the compiler synthesises for the class.
enum LeftoverTable {
  private struct Entry {
    weak var object: AnyObject?
    let leftovers: Leftovers

    var isStale: Bool { object == nil }
  }

  /// The lock is recursive because loading a weak reference can leave this thread with the last reference to an object,
  /// whose deinitialiser may then save and come back here.
  private static let lock = NSRecursiveLock()
  /// `nonisolated(unsafe)` is safe because both variables are used only under the lock.
  nonisolated(unsafe) private static var entries: [ObjectIdentifier: Entry] = [:]
  nonisolated(unsafe) private static var workSinceSweep = 0

  /// Attaches `Leftovers` to objects, and sometimes removes the entries of deallocated objects.
  ///
  /// Nothing reports a deallocation, so the whole table has to be swept. To amortise that, it is swept once the work
  /// since the last sweep (objects added, plus one per 256 archive bytes) reaches half the number of entries.
  static func add(_ added: [(object: AnyObject, leftovers: Leftovers)], fromArchiveOf size: Int) {
    for (object, _) in added {
      PlanCache.planForInspection(for: type(of: object)).hasLeftovers.store(true, ordering: .relaxed)
    }
    // Leftovers can hold objects, whose deinitialisers must not run under the lock.
    var dropped: [Entry?] = []
    lock.withLock {
      workSinceSweep += added.count + size / 256
      if 2 * workSinceSweep >= entries.count {
        workSinceSweep = 0
        let stale = entries.filter { $0.value.isStale }.keys
        dropped = stale.map { entries.removeValue(forKey: $0) }
      }
      for (object, leftovers) in added {
        dropped.append(
          entries.updateValue(Entry(object: object, leftovers: leftovers), forKey: ObjectIdentifier(object)))
      }
    }
    withExtendedLifetime(dropped) {}
  }

  static func leftovers(of object: AnyObject) -> Leftovers? {
    // Check the identity, since the entry may be for a deallocated object that had the same address.
    let entry = lock.withLock { entries[ObjectIdentifier(object)] }
    return entry?.object === object ? entry?.leftovers : nil
  }
}
