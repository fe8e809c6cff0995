/// Sets the fields of one cycle that could not get their values while their objects were created.
///
/// References to objects that exist come first, then values that have yet to be made. Sets and dictionaries come last,
/// since the hashes of their keys may read any of the others.
struct Linker {
  private typealias WaitingField = CycleResolver.WaitingField

  private let session: DecodingSession
  private let entrance: Node
  private var reader: ArchiveReader { session.reader }

  init(_ session: DecodingSession, entrance: Node) {
    self.session = session
    self.entrance = entrance
  }

  func link(from mark: Int) throws {
    var unmade: [WaitingField] = []
    var hashed: [WaitingField] = []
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
      // Objects are created leaves first, and tables are filled from the end, so a key's own tables come before it.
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

  /// A key's hash may read the tables that the key holds, so those are to be filled before the table that it is in.
  ///
  /// A table that a migration has supplied has no place in the archive, and is taken to stand where its owner does.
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

  /// Works on behalf of a field's object, unless that was dropped.
  private func withOwner(of waiting: WaitingField, _ work: (AnyObject, RecordLayout) throws -> Void) throws {
    guard let object = session.objects[waiting.owner.position],
      let layout = PlanCache.plan(forErased: type(of: object)).layout
    else { return }
    do {
      try session.objects.working(for: waiting.owner) { try work(object, layout) }
    } catch {
      // Here the call stack says nothing about where the error is.
      throw ArchiveError.inside(try path(to: waiting.owner.index), error)
    }
  }

  /// The shortest path from the entrance to a container, in the model's terms.
  private func path(to target: Int32) throws -> String {
    var steps: [Int32: (parent: Node, position: Int)] = [:]
    var queue = [entrance][...]
    while steps[target] == nil, let parent = queue.popFirst() {
      for position in 0..<parent.object.count {
        guard let child = try reader.container(position, in: parent.object),
          child.object.index != entrance.object.index, steps[child.object.index] == nil,
          try session.cycles.components.join(child.object.index, target)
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
