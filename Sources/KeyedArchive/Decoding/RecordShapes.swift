/// Caches, for each `@Archivable` type, which property each stored key fills. Most stored objects of a type have the
/// same keys, so ``RecordLoader`` can read them without looking up each key.
struct RecordShapes: ~Copyable {
  struct Shape {
    /// The raw bytes of one stored object's references to its keys. The shape applies to objects with these same bytes.
    let keys: ByteView
    let pairs: Range<Int>
    let directFields: UInt64
    let hasVersions: Bool
  }

  private var places = SmallCache()
  private var shapes = Buffer<Shape>()
  private var pairs = Buffer<(pair: Int, slot: Int)>()

  /// Returns one element of `Shape.pairs`: the position of a key in the stored object, and the number of the `Slot`
  /// that its value fills.
  @inline(__always)
  subscript(pair index: Int) -> (pair: Int, slot: Int) { pairs[index] }

  func hasShape(of layout: RecordLayout) -> Bool { places.value(for: SmallCache.key(layout.id)) != nil }

  @inline(__always)
  func shape(of layout: RecordLayout, withKeys keys: @autoclosure () -> ByteView) -> Shape? {
    guard let known = places.value(for: SmallCache.key(layout.id)), shapes[known].keys.equals(keys()) else {
      return nil
    }
    return shapes[known]
  }

  /// Caches the keys of one stored object of the type that `layout` describes. `targets` has the result of
  /// ``RecordLoader/target(ofKey:at:in:)`` for each key.
  mutating func add(_ layout: RecordLayout, keys: ByteView, targets: [Int], directFields: UInt64) {
    let first = pairs.count
    // Former names go first, so that values under current names overwrite them.
    for (pair, target) in targets.enumerated() where target >= 0 && target & 1 == 1 { pairs.append((pair, target / 2)) }
    for (pair, target) in targets.enumerated().reversed() where target >= 0 && target & 1 == 0 {
      pairs.append((pair, target / 2))
    }
    let hasVersions = targets.contains { $0 / 2 >= layout.fields.count }
    places.insert(shapes.count, for: SmallCache.key(layout.id))
    shapes.append(Shape(keys: keys, pairs: first..<pairs.count, directFields: directFields, hasVersions: hasVersions))
  }

  mutating func removeAll() {
    places.removeAll()
    shapes.truncate(to: 0)
    pairs.truncate(to: 0)
  }
}
