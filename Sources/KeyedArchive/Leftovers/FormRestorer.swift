/// Rewrites the values of saved objects in the stored forms that they were loaded in, so that a hand-written class in
/// an earlier release can still read them. ``LeftoverRestorer`` runs it.
///
/// Such a class reads each value in only one form. If it stored a number inline, it reads a reference to a number as
/// zero. If it stored an `NSMutableArray`, it refuses an `NSArray`. A new object takes the forms of loaded objects of
/// its class.
struct FormRestorer {
  /// Maps the hash of a field's key (`ValueOutline.Part.key`) to the form in which the field was stored.
  private typealias Forms = [Int: ValueOutline.Form]

  private let revision: Revision
  private var formsByObject: [ObjectIdentifier: ValueOutline] = [:]
  private var formsByClass: [ObjectIdentifier: Forms] = [:]
  private(set) var hasChangedAny = false

  init(_ revision: Revision) { self.revision = revision }

  private var session: EncodingSession { revision.session }

  /// Records the forms in which an object was loaded, both for that object and as defaults for its class.
  mutating func learn(from loaded: ValueOutline, of object: AnyObject) {
    formsByObject[ObjectIdentifier(object)] = loaded
    let known = loaded.parts.filter { !$0.form.isNil }.map { ($0.key, $0.form) }
    formsByClass[ObjectIdentifier(type(of: object)), default: [:]].merge(known) { first, _ in first }
  }

  func knowsClass(of object: AnyObject) -> Bool { formsByClass[ObjectIdentifier(type(of: object))] != nil }

  /// Gives each field of a written object the form that it was loaded in, or else the usual form for the object's
  /// class.
  mutating func restoreFields(of object: AnyObject, savedAs saved: ValueOutline) throws {
    guard let layout = PlanCache.planForInspection(for: type(of: object)).layout else { return }
    let own = formsByObject[ObjectIdentifier(object)].map {
      Forms($0.parts.map { ($0.key, $0.form) }) { first, _ in first }
    }
    let usual = formsByClass[ObjectIdentifier(type(of: object))] ?? [:]
    for part in saved.parts {
      let wasLeftOut = own != nil && own?[part.key] == nil
      var form = own?[part.key].flatMap { $0.isNil && !part.form.isNil ? nil : $0 } ?? usual[part.key]
      // Nil cannot be stored inline. So if the loaded object lacked this number's key, assume that the class stores it
      // inline and leaves the key out for nil.
      if form == nil, wasLeftOut, part.form.kind == .number || part.form.kind == .flag {
        form = ValueOutline.Form(isInline: true)
      }
      if form?.isUnkeyed == true {
        try revision.unescapeKey(at: part.position, of: saved.index)
        hasChangedAny = true
      }
      guard let field = try field(of: part, in: saved, layout: layout) else { continue }
      if part.form.isNil, wasLeftOut || form?.isInline == true, field.isNilIfMissing {
        try revision.removePair(at: part.position, of: saved.index)
        hasChangedAny = true
      } else if let form {
        try restore(form, of: part, declaredAs: field.plan.unwrapped, in: saved)
      }
    }
  }

  /// Turns a written value into an object of its family's mutable class, or nil into an `NSNull`.
  mutating func restore(_ family: FoundationClass.Family, of part: ValueOutline.Part, in holder: ValueOutline) throws {
    guard part.form.specialFamily == nil else { return }
    let known = FoundationClass(family, isMutable: true)
    let node = try revision.value(at: part.position, of: holder)
    guard try revision.reader.storedClass(of: node).family == family, try !revision.reader.isModelObject(node) else {
      return
    }
    hasChangedAny = true
    guard !node.isContainer else {
      try revision.setClass(of: node.object.index, to: known.ancestry)
      return
    }
    let object =
      family == .null
      ? try session.nsNull()
      : try session.object(known) { session.put(family == .string ? "NS.string" : "NS.data", Leaf(node.object.index)) }
    try revision.setValue(at: part.position, of: holder, to: object.leaf)
  }

  private mutating func restore(
    _ form: ValueOutline.Form, of part: ValueOutline.Part, declaredAs plan: AnyPlan, in holder: ValueOutline
  )
    throws
  {
    // A property of a class type or `Any` can tell these forms apart, so for such a property the model's choice is
    // kept.
    let isValueType = !plan.isReference && !(plan.type is AnyClass)
    if let family = form.specialFamily {
      if isValueType { try restore(family, of: part, in: holder) }
      return
    }
    let node = try revision.value(at: part.position, of: holder)
    if form.kind == .text, isValueType, plan.foundationClass != nil, let text = try plainText(in: node) {
      hasChangedAny = true
      try revision.setValue(at: part.position, of: holder, to: session.box(Leaf(text.object.index)).leaf)
      return
    }
    guard !part.form.isNil, form.isInline != part.form.isInline, try revision.reader.classUID(of: node) == nil else {
      return
    }
    hasChangedAny = true
    let leaf = Leaf(node.object.index)
    try revision.setValue(at: part.position, of: holder, to: form.isInline ? leaf : session.fill(nil, with: leaf).leaf)
  }

  /// Returns the text inside a stored point, size, rectangle or absolute URL. These types also load from that text
  /// alone.
  private func plainText(in node: Node) throws -> Node? {
    let reader = revision.reader
    switch try reader.foundationClass(of: node)?.family {
    case .value: return try reader.geometryText(of: node)
    case .url where try reader.field("NS.base", of: node)?.kind == .null:
      return try reader.field("NS.relative", of: node)
    default: return nil
    }
  }

  private func field(of part: ValueOutline.Part, in holder: ValueOutline, layout: RecordLayout) throws -> RecordLayout
    .Field?
  {
    let object = try revision.reader.inlineNode(Int(holder.index))
    let key = StoredNames.unescaped(try revision.reader.key(part.position, of: object))
    return layout.keys.first { $0.name == key }.map { layout.fields[$0.slot] }
  }
}
