import Synchronization

/// The objects that every archive of ours begins with, by their numbers in the plist.
enum HeaderLeaf {
  static var null: Leaf { 0 }
  static var classKey: Leaf { 1 }
  static var className: Leaf { 2 }
  static var classes: Leaf { 3 }
  static var version: Leaf { 4 }
  static var versionNumber: Leaf { 5 }
  static var archiver: Leaf { 6 }
  static var archiverName: Leaf { 7 }
  static var top: Leaf { 8 }
  static var root: Leaf { 9 }
  static var objects: Leaf { 10 }
}

/// What all archives with one type of root begin with: the header's keys, the class names and the type's keys.
///
/// They are most of a small archive. So a writer starts from a copy of them, and a reader that finds the same bytes knows
/// these objects by their numbers.
///
/// `@unchecked Sendable` because nothing in it changes after the initialiser.
final class Template: @unchecked Sendable {
  /// Only the header, for an archive that may have no object of its root's usual type.
  static let bare = Template(root: nil)

  /// What a reader recognises. The names of the types that this one holds come after it.
  let leaves: BinaryPlist.Opening
  private let opening = ArchiveWriter()
  private let layout: RecordLayout?
  /// For each of the leaves that is one of the type's keys, the slot of its field.
  private let slots: [Int?]

  /// A writer that has written the template, and is only ever copied.
  let writer: Borrowed<ArchiveWriter>

  init(root: AnyPlan?) {
    let plan = root?.usualOpening
    layout = plan?.layout
    writer = Borrowed(opening)
    opening.plist.placesContainersEarly = true
    opening.writeHeaderLeaves()
    for name in plan?.storedAncestry ?? [] { _ = opening.plist.string(name) }
    var slotsByLeaf: [Int: Int] = [:]
    if let layout {
      for position in 0..<layout.fields.count {
        let name = layout.fields[position].key
        let leaf = opening.plist.string(StoredNames.escaped(name))
        guard ByteView.lending(name, to: \.isASCII), !name.hasPrefix("$") else { continue }
        slotsByLeaf[Int(leaf)] = layout.field(guess: position) { $0 == name }
      }
    }
    leaves = opening.plist.opening
    slots = (0..<leaves.count).map { slotsByLeaf[$0] }
    opening.writeOpening(for: [plan, root].compactMap(\.self))
  }

  /// The slot of the field whose key is this object, if the layout is the template's own.
  @inline(__always)
  func slot(ofKey index: Int, in layout: RecordLayout) -> Int? {
    layout === self.layout && index < slots.count ? slots[index] : nil
  }
}

/// Something that a plan makes when it is first asked for. Plans are never released, so neither is this.
///
/// Not an `AtomicLazyReference`, which looks up type metadata on each load.
struct MadeOnce<Object: AnyObject & Sendable>: ~Copyable {
  private let reference = Atomic<Unmanaged<Object>?>(nil)

  /// If several threads make one at the same time, all get the first.
  @inline(__always)
  func value(making make: () -> Object) -> Borrowed<Object> {
    if let known = reference.load(ordering: .acquiring) { return Borrowed(unmanaged: known) }
    let new = Unmanaged.passRetained(make())
    let earlier = reference.compareExchange(expected: nil, desired: new, ordering: .acquiringAndReleasing).original
    if earlier != nil { new.release() }
    return Borrowed(unmanaged: earlier ?? new)
  }
}
