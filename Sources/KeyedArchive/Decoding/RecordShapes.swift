/// For each layout, the keys of its first record and the slots that they lead to. Most records have the same.
struct RecordShapes: ~Copyable {
  struct Shape {
    let keys: ByteView
    let pairs: Range<Int>
    let directFields: UInt64
    let hasVersions: Bool
  }

  private var places = SmallCache()
  private var shapes = Buffer<Shape>()
  private var pairs = Buffer<(pair: Int, slot: Int)>()

  /// One of a shape's `pairs`: a position in the stored record, and the slot that it fills.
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

  /// `targets` has what ``RecordLoader/target(ofKey:at:in:)`` says for each key.
  mutating func add(_ layout: RecordLayout, keys: ByteView, targets: [Int], directFields: UInt64) {
    let first = pairs.count
    // Former names go first, so that current ones replace them.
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
