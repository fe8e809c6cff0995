extension FormTable {
  /// Builds a ``FormTable`` by asking each type's ``Plan`` for its ``StoredForm``. It throws ``FastPath/Declined`` for
  /// a type that the fast path does not support.
  struct Builder: ~Copyable {
    private var table = FormTable()
    /// A writer that starts as a copy of the `Template`'s writer. Adding a name to it shows whether the template has
    /// that name.
    private var plist = BinaryPlistWriter()
    /// The forms made so far, by `RecordLayout.id`. This also ends the recursion for a type that contains itself.
    private var records: [Int32: StoredForm] = [:]
    private var foundationShapes: [FoundationClass.Family: Int] = [:]
    /// The types and enum cases whose place in `table.shapes` has been reserved, but not yet filled in.
    private var pending: [(layout: RecordLayout, caseIndex: Int?, shape: Int)] = []

    init(_ template: Template) {
      table.templateLeafCount = template.leaves.count
      template.writer.use { plist.reset(to: $0.plist) }
    }

    mutating func add(root: AnyPlan) throws {
      table.root = try root.storedForm(in: &self)
      while let (layout, caseIndex, shape) = pending.popLast() {
        table.shapes[shape] = try self.shape(of: layout, caseIndex: caseIndex)
      }
    }

    consuming func finish() -> FormTable { table }

    mutating func optional(of wrapped: AnyPlan) throws -> StoredForm {
      .optional(form: try addForm(of: wrapped), nsNullShape: shape(of: .null, keys: []))
    }

    mutating func array(of element: AnyPlan, stride: Int) throws -> StoredForm {
      let weight = max(1, ArchiveReader.cost(ofStride: stride))
      return .array(shape: shape(of: .array, keys: ["NS.objects"]), form: try addForm(of: element), weight: weight)
    }

    /// Returns the position in `table.shapes` of one of Foundation's classes, adding its `Shape` on first use.
    mutating func shape(of family: FoundationClass.Family, keys: [String]) -> Int {
      if let known = foundationShapes[family] { return known }
      let members = keys.map { Member(key: add(name: $0)) }
      let shape = add(makeShape(className: FoundationClass(family).name, members: members))
      foundationShapes[family] = shape
      return shape
    }

    /// Returns the form of a raw value, which must be text or a number. Any other type could lead back to the enclosing
    /// one, and recurse without end.
    mutating func rawValue(of raw: AnyPlan) throws -> StoredForm {
      guard raw.type == String.self || raw.isNumber else { throw FastPath.Declined() }
      return try raw.storedForm(in: &self)
    }

    mutating func record(_ layout: RecordLayout) throws -> StoredForm {
      if let known = records[layout.id] { return known }
      guard layout.isPlain else { throw FastPath.Declined() }
      let form: StoredForm =
        if layout.isEnum {
          choice(among: layout)
        } else if layout.levels[0].type is AnyClass {
          .instance(shape: reserveShape(of: layout, caseIndex: nil))
        } else {
          .record(shape: reserveShape(of: layout, caseIndex: nil))
        }
      records[layout.id] = form
      return form
    }

    private mutating func choice(among layout: RecordLayout) -> StoredForm {
      let first = table.cases.count
      for position in 0..<layout.caseNames.count where position != layout.levels[0].fallbackCase {
        let isBareName = layout.fields(ofCase: position).isEmpty && !layout.hasVersions
        let shape = isBareName ? -1 : reserveShape(of: layout, caseIndex: position)
        table.cases.append(Case(name: add(name: layout.caseNames[position]), position: position, shape: shape))
      }
      return .choice(firstCase: first, count: table.cases.count - first)
    }

    private mutating func reserveShape(of layout: RecordLayout, caseIndex: Int?) -> Int {
      let shape = add(Shape())
      pending.append((layout, caseIndex, shape))
      return shape
    }

    /// Makes the `Shape` of an `@Archivable` struct, class or enum case. Its keys must be in the order that
    /// `ArchiveWriter.endRecord` writes.
    private mutating func shape(of layout: RecordLayout, caseIndex: Int?) throws -> Shape {
      var members: [Member] = []
      if let caseIndex {
        let name = add(name: layout.caseNames[caseIndex])
        members.append(Member(key: add(name: StoredNames.enumCase), form: .name(name)))
      }
      let fields = layout.fields(ofCase: caseIndex)
      for index in fields where !layout.fields[index].holdsUnknownFields {
        let form = try layout.fields[index].plan.storedForm(in: &self)
        members.append(Member(key: add(name: layout.fields[index].key), form: form, field: index))
      }
      for (index, level) in layout.levels.enumerated() where level.version > 1 {
        let version = StoredForm.integer(lowest: Int64(level.version), highest: UInt64(level.version))
        members.append(Member(key: add(name: layout.versionKey(ofLevel: index)), form: version))
      }
      for (field, former) in layout.formerKeys {
        guard let pair = members.firstIndex(where: { $0.field == field }) else { continue }
        members.append(Member(key: add(name: former), form: .repetition(ofPair: pair)))
        let currentKey = add(name: layout.fields[field].key)
        members.append(Member(key: add(name: StoredNames.formerKeyPrefix + former), form: .name(currentKey)))
      }
      var shape = makeShape(className: layout.name, members: members)
      shape.firstField = fields.first ?? 0
      shape.fieldCount = fields.last.map { $0 + 1 - shape.firstField } ?? 0
      return shape
    }

    private mutating func makeShape(className: String, members: [Member]) -> Shape {
      let first = table.members.count
      for member in members { table.members.append(member) }
      return Shape(className: add(name: className), firstMember: first, memberCount: members.count)
    }

    private mutating func add(_ shape: Shape) -> Int {
      table.shapes.append(shape)
      return table.shapes.count - 1
    }

    private mutating func addForm(of plan: AnyPlan) throws -> Int {
      let form = try plan.storedForm(in: &self)
      table.forms.append(form)
      return table.forms.count - 1
    }

    private mutating func add(name: String) -> Int {
      let leaf = plist.string(name)
      let bytes = plist.encodedText(leaf)
      let knownLeaf = leaf < table.templateLeafCount ? Int(leaf) : -1
      table.names.append(Name(leaf: knownLeaf, start: table.nameBytes.count, count: bytes.count))
      table.nameBytes.append(bytes)
      return table.names.count - 1
    }
  }
}

extension RecordLayout {
  /// Returns the positions of one enum case's fields, or of all fields of a struct or class if `caseIndex` is nil. A
  /// field that an `#if` has left out belongs to no case.
  fileprivate func fields(ofCase caseIndex: Int?) -> [Int] {
    (0..<fields.count).filter { fields[$0].caseIndex == caseIndex }
  }

  /// Whether the generated initialiser alone can decode an object that has exactly the current keys and versions.
  fileprivate var isPlain: Bool {
    let levelsArePlain = levels.allSatisfy { level in
      !level.hasOwnCoder && !level.isAssignedAfterInit && level.migrations.allSatisfy { $0.version < level.version }
    }
    let holdsStrongly = (0..<fields.count).allSatisfy { fields[$0].hold == .strong }
    return problem == nil && levelsArePlain && holdsStrongly && hasPlainNames
  }

  /// Whether the class name and keys are unambiguous, and are stored without escaping.
  private var hasPlainNames: Bool {
    let isFoundationName = ByteView.lending(name, to: FoundationClass.init(named:)) != nil
    let slotsByKey = Dictionary(grouping: keys, by: \.name).mapValues { Set($0.map(\.slot)) }
    let written =
      (0..<fields.count).filter { fields[$0].caseIndex != -1 }.map { fields[$0].key } + formerKeys.map(\.key)
    let keysArePlain = written.allSatisfy { key in
      !key.hasPrefix("$") && !key.hasPrefix("AK.") && slotsByKey[key]?.count ?? 1 == 1
    }
    // The general path treats very long names as damage, so the fast path must not accept them.
    let namesAreShort = (written + levels.map(\.names.current)).allSatisfy { $0.utf8.count <= 1024 }
    return !isFoundationName && namesakes.isEmpty && keysArePlain && namesAreShort
  }
}
