import Synchronization

/// The plist object indices of the header's keys and values, which every archive from `ArchiveWriter` begins with.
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

/// The precomputed bytes that archives with one type of root usually start with: the header's keys, the class names and
/// the type's keys.
///
/// These make up most of a small archive. So a writer starts from a copy of them, and a reader that finds the same
/// bytes can identify these objects by index, without comparing text.
///
/// `@unchecked Sendable` is safe because nothing in it changes after the initialiser.
final class Template: @unchecked Sendable {
  /// A template with only the header, for an archive that might not contain an object of its root's usual type.
  static let bare = Template(root: nil)

  /// The plist objects that a reader compares with an archive's first ones. This excludes the names of nested types,
  /// which come after it.
  let leaves: BinaryPlist.Opening
  private let opening = ArchiveWriter()
  private let layout: RecordLayout?
  /// The `Slot` number of the field that each plist object in `leaves` is the key of, or nil for an object that is no
  /// field's key.
  private let slots: [Int?]

  /// A writer that contains the template. Other writers copy it, and nothing writes to it again.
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

  /// Finds a field from its key's `index` among the plist's objects, without comparing text, and returns the number of
  /// the `Slot` that collects the field's value. Returns nil if the template has no field's key at `index`, or if
  /// `layout` describes another type than the one that the template was made for.
  @inline(__always)
  func slot(ofKey index: Int, in layout: RecordLayout) -> Int? {
    layout === self.layout && index < slots.count ? slots[index] : nil
  }
}

/// A thread-safe, lazily created object that belongs to a plan. Plans are never released, so neither is the object.
///
/// `AtomicLazyReference` would do the same, but it looks up type metadata on each load.
struct MadeOnce<Object: AnyObject & Sendable>: ~Copyable {
  private let reference = Atomic<Unmanaged<Object>?>(nil)

  /// Returns the object, creating it on first use. If threads race, each may call `make`, but all get the same object.
  @inline(__always)
  func value(making make: () -> Object) -> Borrowed<Object> {
    if let known = reference.load(ordering: .acquiring) { return Borrowed(unmanaged: known) }
    let new = Unmanaged.passRetained(make())
    let earlier = reference.compareExchange(expected: nil, desired: new, ordering: .acquiringAndReleasing).original
    if earlier != nil { new.release() }
    return Borrowed(unmanaged: earlier ?? new)
  }
}
