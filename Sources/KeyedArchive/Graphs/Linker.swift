/// Sets the fields of one cycle that ``CycleResolver`` queued, because their values did not exist when their objects
/// were created.
///
/// References to existing objects are set first, then values that have yet to be decoded. Sets and dictionaries come
/// last, since the hashes of their keys may read any of the other fields.
struct Linker {
  private typealias WaitingField = CycleResolver.WaitingField

  private let session: DecodingSession
  /// The node through which the cycle was entered. The paths in errors start here.
  private let entrance: Node
  private var reader: ArchiveReader { session.reader }

  init(_ session: DecodingSession, entrance: Node) {
    self.session = session
    self.entrance = entrance
  }

  /// Sets the fields that were queued from position `mark` on, and any that are queued meanwhile.
  func link(from mark: Int) throws {
    var unmade: [WaitingField] = []
    var hashed: [WaitingField] = []
    // Cursors: how many of `unmade` are set, and how many of `hashed` have had their members created and are sorted.
    var made = 0
    var prepared = 0
    var ordered = 0
    while true {
      let firstHashed = hashed.count
      for waiting in session.cycles.takeWaitingFields(from: mark) {
        try withOwner(of: waiting) { object, layout in
          if layout.fields[Int(waiting.field)].plan.hashesInstances {
            hashed.append(waiting)
          } else if try storedValue(of: waiting).map({ try reader.isModelObject($0) && session.objects.exists($0) })
            == true
          {
            try fill(waiting, of: object, layout: layout)
          } else {
            unmade.append(waiting)
          }
        }
      }
      // Objects are created deepest first, but `hashed` is processed from its end. Reverse the new fields, so that the
      // collections inside a key are filled before the collection that holds the key.
      hashed[firstHashed...].reverse()
      if made < unmade.count {
        let waiting = unmade[made]
        made += 1
        if made == unmade.count {
          unmade = []
          made = 0
        }
        try withOwner(of: waiting) { try fill(waiting, of: $0, layout: $1) }
      } else if prepared < hashed.count {
        let waiting = hashed[prepared]
        prepared += 1
        try withOwner(of: waiting) { _, _ in
          try storedValue(of: waiting).map(session.cycles.order(in: session).createMembers)
        }
      } else if ordered < hashed.count {
        hashed[ordered...] = try outermostFirst(hashed[ordered...])[...]
        ordered = hashed.count
      } else if let waiting = hashed.popLast() {
        prepared -= 1
        ordered -= 1
        try withOwner(of: waiting) { try fill(waiting, of: $0, layout: $1) }
      } else {
        return
      }
    }
  }

  /// Sorts waiting sets and dictionaries from the outermost to the innermost, to be filled from the end. A key's hash
  /// may read the collections inside the key, so those must be filled first.
  ///
  /// A collection that a migration supplied is not in the archive, so it takes its owner's `BuildOrder.rank`.
  private func outermostFirst(_ tables: ArraySlice<WaitingField>) throws -> [WaitingField] {
    guard tables.count > 1 else { return Array(tables) }
    let ranks = try tables.map { waiting in
      try session.cycles.order(in: session).rank(
        of: storedValue(of: waiting) ?? reader.inlineNode(Int(waiting.owner.index)))
    }
    return zip(tables, ranks).sorted { $0.1 > $1.1 }.map(\.0)
  }

  private func storedValue(of waiting: WaitingField) throws -> Node? {
    if case .stored(let index) = waiting.value { try reader.node(Int(index)) } else { nil }
  }

  private func fill(_ waiting: WaitingField, of object: AnyObject, layout: RecordLayout) throws {
    let index = Int(waiting.field)
    try layout.set(field: index, to: session.value(of: layout.fields[index], in: waiting.value), on: object)
    session.cycles.noteLinked(field: index, of: object)
  }

  /// Runs `work` with the field's object as the current `ObjectTable.owner`. Does nothing if that object was dropped.
  private func withOwner(of waiting: WaitingField, _ work: (AnyObject, RecordLayout) throws -> Void) throws {
    guard let object = session.objects[waiting.owner.position],
      let layout = PlanCache.plan(forErased: type(of: object)).layout
    else { return }
    do {
      try session.objects.working(for: waiting.owner) { try work(object, layout) }
    } catch {
      // Linking does not recurse through the graph, so unwinding adds no path to the error. Work the path out instead.
      throw ArchiveError.inside(try path(to: waiting.owner.index), error)
    }
  }

  /// Returns the shortest path from the entrance to a container, as property names and positions, such as
  /// `items[2].owner`.
  private func path(to target: Int32) throws -> String {
    var steps: [Int32: (parent: Node, position: Int)] = [:]
    var queue = [entrance][...]
    while steps[target] == nil, let parent = queue.popFirst() {
      for position in 0..<parent.object.count {
        guard let child = try reader.container(position, in: parent.object),
          child.object.index != entrance.object.index, steps[child.object.index] == nil,
          try session.cycles.components.inSameComponent(child.object.index, target)
        else { continue }
        steps[child.object.index] = (parent, position)
        queue.append(child)
      }
    }
    var parts: [String] = []
    var current = target
    while parts.count < 200, let step = steps[current] {
      let key = step.parent.kind == .dictionary ? try reader.key(step.position, of: step.parent) : nil
      if key?.hasPrefix("NS.") != true { parts.append(key.map { "." + $0.prefix(100) } ?? "[\(step.position)]") }
      current = step.parent.object.index
    }
    return String(parts.reversed().joined().drop { $0 == "." })
  }
}
