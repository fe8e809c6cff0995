/// For each layout, the keys of its first record and the slots that they lead to. Most records have the same.
struct RecordShapes: ~Copyable {
  struct Shape {
    let keys: ByteView
    let pairs: Range<Int>
    let directFields: UInt64
    let hasVersions: Bool
  }

  var places = SmallCache()
  var shapes = Buffer<Shape>()
  var pairs = Buffer<(pair: Int, slot: Int)>()
}

extension DecodingSession {
  /// Fills the slots without looking at the keys, if they are those of an earlier record.
  @inline(__always)
  func loadKnownShape(_ node: Node, into reader: inout _FieldReader, layout: RecordLayout) throws -> Bool {
    guard let known = shapes.places.value(for: SmallCache.key(layout.id)), case let shape = shapes.shapes[known],
      shape.keys.equals(plist.keyReferences(of: node.object))
    else { return false }
    try charge(values: node.object.count)
    for index in shape.pairs {
      let (pair, slot) = shapes.pairs[index]
      slots[reader.start &+ slot] = .stored(index: Int32(truncatingIfNeeded: try valueIndex(pair, of: node)))
    }
    reader.directFields = shape.directFields
    if shape.hasVersions { try checkVersions(in: reader) }
    return true
  }

  func noteShape(of node: Node, reader: _FieldReader, layout: RecordLayout) throws {
    guard shapes.places.value(for: SmallCache.key(layout.id)) == nil else { return }
    let targets = try (0..<node.object.count).map {
      cache.value(for: SmallCache.key(layout.id, try plist.reference(in: node.object, at: $0))) ?? -1
    }
    let first = shapes.pairs.count
    // Former names go first, so that current ones replace them.
    for (pair, target) in targets.enumerated() where target >= 0 && target & 1 == 1 {
      shapes.pairs.append((pair, target / 2))
    }
    for (pair, target) in targets.enumerated().reversed() where target >= 0 && target & 1 == 0 {
      shapes.pairs.append((pair, target / 2))
    }
    shapes.places.insert(shapes.shapes.count, for: SmallCache.key(layout.id))
    shapes.shapes.append(
      RecordShapes.Shape(
        keys: plist.keyReferences(of: node.object), pairs: first..<shapes.pairs.count,
        directFields: reader.directFields,
        hasVersions: targets.contains { $0 / 2 >= layout.fields.count }))
  }
}
