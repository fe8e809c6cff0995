import Synchronization

/// What an archive had for an object or a root value that the model has no place for, kept until that is saved.
///
/// `@unchecked Sendable` is safe because it changes only before it is handed out.
package final class Leftovers: @unchecked Sendable {
  let outline: ValueOutline
  /// Shared by the objects of one save.
  var removed: RemovedValues?
  /// The stored class and its superclasses, if they are to be written in place of the object's own.
  var classNames: [String]?
  /// Whether Foundation's readers may depend on the forms in the outline.
  var keepsForms = false
  /// The kinds of the enum cases to which a later build has added values. They cannot be stored as bare names.
  var extendedCases: Set<Int> = []

  init(_ outline: ValueOutline) { self.outline = outline }

  /// Equal for values that the model cannot tell apart.
  package var digest: Int { outline.digest }
}

/// The structs with unknown fields that were gone when their object was last saved. An undo can bring them back.
final class RemovedValues {
  let values: [ValueOutline]

  init(_ values: [ValueOutline]) { self.values = values }
}

/// The leftovers of the loaded values that a root may have been made from.
package struct Predecessors {
  /// Of the value that it replaces.
  var replaced: Leftovers?
  /// Of the values under other keys, by their digests.
  var others: [Int: Leftovers]

  package init(replaced: Leftovers?, others: [Int: Leftovers] = [:]) {
    self.replaced = replaced
    self.others = others
  }

  /// An unchanged value from another key has been moved, unless a small edit explains it as well.
  func leftovers(for saved: ValueOutline) -> Leftovers? {
    let isEdit =
      replaced.map { $0.outline.identifier == saved.identifier && !$0.outline.differsMuch(from: saved) } == true
    let likeliest = isEdit ? replaced : others[saved.digest] ?? replaced
    return likeliest?.outline.kind == saved.kind && likeliest?.outline.isList == saved.isList ? likeliest : nil
  }
}

/// Lets leftovers travel with objects of any class. A stored property would change what the compiler synthesises.
enum LeftoverTable {
  private struct Entry {
    weak var object: AnyObject?
    let leftovers: Leftovers

    var isStale: Bool { object == nil }
  }

  /// Recursive, since looking at a weak reference can end its object, whose deinitialiser may save.
  private static let lock = NSRecursiveLock()
  /// Safe because they are reached only under the lock.
  nonisolated(unsafe) private static var entries: [ObjectIdentifier: Entry] = [:]
  nonisolated(unsafe) private static var workSinceSweep = 0

  /// Nothing tells when an object has gone. So the table is swept whenever the loads since the last sweep outweigh it.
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
    // An object that has gone may have left its address to this one.
    let entry = lock.withLock { entries[ObjectIdentifier(object)] }
    return entry?.object === object ? entry?.leftovers : nil
  }
}
