/// Predicts what the model will do with each reference in a stored container, without running any of the model's code.
///
/// It guesses an object's type: the type as which an object of that class was requested, or else the only known type
/// that the class name fits. ``BuildOrder`` uses the guess only to order its work. Whether a class is allowed in a
/// place is still checked when the value is decoded.
struct StoredLinks: ~Copyable {
  /// What one stored reference means to its holder.
  struct Link {
    enum Kind {
      /// A weak or conditional property that can be set later.
      case weak
      /// A strong property that can be set later.
      case settable
      /// A value without which its holder cannot be created.
      case required
      /// A value that a migration or a hand-written initialiser may ask for.
      case possible
    }

    let kind: Kind
    /// Whether decoding the value hashes objects, as a set of objects does.
    var isHashed = false
    /// Whether the value can hold objects that no `@Archivable` property declares, as a `Codable` or `Any` value can.
    var isOpaque = false

    init(_ kind: Kind) { self.kind = kind }

    init(_ field: RecordLayout.Field, isMigrated: Bool = false) {
      kind = !field.canWait ? .required : field.hold != .strong ? .weak : isMigrated ? .possible : .settable
      isHashed = field.plan.hashesInstances
      isOpaque = field.plan.hidesInstances
    }
  }

  /// How a stored container will be decoded.
  enum Shape {
    case collection
    /// An `@Archivable` type. Its `Plan` is `Unmanaged`, which is safe because plans are never released.
    case record(Unmanaged<AnyPlan>, isMigrated: Bool)
    /// An object of a class that is hand-written, or not known yet.
    case opaque

    /// Whether a migration or hand-written code may run when the container is decoded.
    var runsCode: Bool {
      switch self {
      case .collection: false
      case .record(_, let isMigrated): isMigrated
      case .opaque: true
      }
    }

    /// The class, if it is an `@Archivable` one that can hold other objects. Only such objects are created early.
    var classToCreateEarly: AnyPlan? {
      guard case .record(let plan, _) = self, plan.takeUnretainedValue().hasLinks else { return nil }
      return plan.takeUnretainedValue()
    }
  }

  private let reader: ArchiveReader
  private let classes: ClassSelector
  private let records: RecordLoader
  private var known: [AnyPlan] = []
  /// The types as which objects were requested, by the UID of their class description.
  private var requested: [Int: AnyPlan] = [:]
  /// Maps the UID of a class description to the position of that class's `Shape` in `shapes`.
  private var places = SmallCache()
  private var shapes = Buffer<Shape>()

  init(_ session: DecodingSession) {
    reader = session.reader
    classes = session.classes
    records = session.records
  }

  /// Records the type as which an object is requested. Returns true if that may change earlier predictions.
  mutating func learn(_ plan: AnyPlan, from node: Node) throws -> Bool {
    if known.isEmpty { known = try classes.allowList.reachable }
    guard try shape(of: node).classToCreateEarly !== plan, try reader.isModelObject(node),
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

  /// Returns the link for the value at a position of a container. Returns nil if nothing will decode that value, or if
  /// its type can hold no object.
  func link(at position: Int, of node: Node, shape: Shape) throws -> Link? {
    guard case .record(let plan, let isMigrated) = shape, let layout = plan.takeUnretainedValue().layout else {
      return Link(shape.runsCode ? .possible : .required)
    }
    let key = try reader.plist.reference(in: node.object, at: position)
    let target = try records.target(ofKey: key, at: position, in: layout)
    guard target >= 0, target / 2 < layout.fields.count else {
      return isMigrated || target == RecordLoader.qualifiedKey ? Link(.possible) : nil
    }
    // Payloads of different cases share a `Slot` if they have the same label, so a key does not identify one field.
    // Treat every payload as required.
    if layout.isEnum { return Link(.required) }
    guard layout.fields[target / 2].plan.reachesInstances else { return isMigrated ? Link(.possible) : nil }
    return Link(layout.fields[target / 2], isMigrated: isMigrated)
  }

  /// Works out the `Shape` for a class from one of its objects. One program wrote all of the class's objects, so they
  /// are alike.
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
