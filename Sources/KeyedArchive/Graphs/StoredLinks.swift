/// Tells what the references in a stored container will be used for, without running any of the model's code.
///
/// It goes by the one known type that a class name fits, or by the type that an object of that class was requested as.
/// That only decides the order of work: what a place may hold is checked when its value is decoded.
struct StoredLinks: ~Copyable {
  struct Link {
    enum Kind {
      /// A weak or conditional property that can be set later.
      case weak
      /// Any other property that can be set later.
      case settable
      /// What its holder cannot be created without.
      case required
      /// What a migration or a hand-written initialiser may ask for.
      case possible
    }

    let kind: Kind
    var isHashed = false
    /// Whether code that we cannot see into gets the value.
    var isOpaque = false

    init(_ kind: Kind) { self.kind = kind }

    init(_ field: RecordLayout.Field, isMigrated: Bool = false) {
      kind = !field.canWait ? .required : field.hold != .strong ? .weak : isMigrated ? .possible : .settable
      isHashed = field.plan.hashesInstances
      isOpaque = field.plan.hidesInstances
    }
  }

  enum Shape {
    case collection
    /// Plans are never released.
    case record(Unmanaged<AnyPlan>, isMigrated: Bool)
    /// An object of a class that is hand-written, or not known yet.
    case opaque

    var runsCode: Bool {
      switch self {
      case .collection: false
      case .record(_, let isMigrated): isMigrated
      case .opaque: true
      }
    }

    /// The class, if it is one whose objects can be created before they are asked for.
    var linkedClass: AnyPlan? {
      guard case .record(let plan, _) = self, plan.takeUnretainedValue().hasLinks else { return nil }
      return plan.takeUnretainedValue()
    }
  }

  private let reader: ArchiveReader
  private let classes: ClassSelector
  private let records: RecordLoader
  private var known: [AnyPlan] = []
  /// By the entry that describes the class.
  private var requested: [Int: AnyPlan] = [:]
  private var places = SmallCache()
  private var shapes = Buffer<Shape>()

  init(_ session: DecodingSession) {
    reader = session.reader
    classes = session.classes
    records = session.records
  }

  /// Notes the type that an object is requested as. Returns whether that changes any earlier answer.
  mutating func learn(_ plan: AnyPlan, from node: Node) throws -> Bool {
    if known.isEmpty { known = try classes.allowList.reachable }
    guard try shape(of: node).linkedClass !== plan, try reader.isModelObject(node),
      let classUID = try reader.classUID(of: node), requested[classUID] == nil
    else { return false }
    requested[classUID] = plan
    known += plan.closure.filter { new in !known.contains { $0 === new } }
    places = SmallCache()
    return true
  }

  mutating func shape(of node: Node) throws -> Shape {
    guard let classUID = try reader.classUID(of: node) else { return .collection }
    if let place = places.value(for: SmallCache.key(1, classUID)) { return shapes[place] }
    let shape = try findShape(of: node, classUID: classUID)
    places.insert(shapes.count, for: SmallCache.key(1, classUID))
    shapes.append(shape)
    return shape
  }

  /// Nil for a value that nothing will decode, or that can hold no object.
  func link(at position: Int, of node: Node, shape: Shape) throws -> Link? {
    guard case .record(let plan, let isMigrated) = shape, let layout = plan.takeUnretainedValue().layout else {
      return Link(shape.runsCode ? .possible : .required)
    }
    let key = try reader.plist.reference(in: node.object, at: position)
    let target = try records.target(ofKey: key, at: position, in: layout)
    guard target >= 0, target / 2 < layout.fields.count else {
      return isMigrated || target == RecordLoader.qualifiedKey ? Link(.possible) : nil
    }
    // The cases of an enum share the slots of their payloads.
    if layout.isEnum { return Link(.required) }
    guard layout.fields[target / 2].plan.reachesInstances else { return isMigrated ? Link(.possible) : nil }
    return Link(layout.fields[target / 2], isMigrated: isMigrated)
  }

  /// One object stands for all of its class, since one program wrote them.
  private func findShape(of node: Node, classUID: Int) throws -> Shape {
    guard try reader.isModelObject(node) else { return .collection }
    try reader.charge(values: known.count / 8)
    guard let plan = try requested[classUID] ?? classes.allowList.onlyMatch(reader.className(classUID), among: known),
      plan.isUsableHere, let layout = plan.layout, try reader.valueInWrapper(node) == nil,
      try !(layout.levels.contains(where: \.hasOwnCoder) && reader.isHandWritten(node))
    else { return .opaque }
    let isMigrated = try layout.levels.indices.contains { level in
      guard let last = layout.levels[level].migrations.last?.version else { return false }
      return try reader.field(text: layout.versionKey(ofLevel: level), of: node).map(reader.integer) ?? 1 <= last
    }
    return .record(.passUnretained(plan), isMigrated: isMigrated)
  }
}
