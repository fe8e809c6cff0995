import SwiftSyntax

/// Generates the members of an `@Archivable` class from its ``Model``.
///
/// Which members it needs depends on its superclass, and on the initialisers that it declares.
struct ClassMembers {
  private let model: Model
  private let name: String
  private let isFinal: Bool
  private let isVisibleOutside: Bool
  /// The access level of the generated members that a subclass overrides.
  private let access: String
  private let hasArchivableSuperclass: Bool
  private let isNSObject: Bool
  private let lacksSecureCoding: Bool
  private let inheritsSecureCoding: Bool
  /// Whether the macro adds the `NSSecureCoding` conformance.
  ///
  /// This is not limited to `NSObject` subclasses, because the compiler crashes on any subclass of a class for which
  /// the macro has announced a conformance and then not added it. For the same reason, only the macro's member role
  /// lists `NSObjectProtocol` among its conformances.
  let addsSecureCoding: Bool
  private let hasDesignatedInit: Bool
  private let hasOwnCoder: Bool

  /// `missing` lists the protocols to which the class does not conform yet, out of `Archivable`, `NSObjectProtocol` and
  /// `NSSecureCoding`. `mayConform` says whether the macro may add `NSSecureCoding` on this platform.
  init(_ declaration: ClassDeclSyntax, model: Model, missing: [TypeSyntax], mayConform: Bool) {
    let missing = missing.map(\.simpleName)
    let inherited = declaration.inheritanceClause?.inheritedTypes.map(\.type.simpleName) ?? []
    let initialisers = declaration.memberBlock.members.compactMap { $0.decl.as(InitializerDeclSyntax.self) }
    self.model = model
    let parameters = declaration.genericParameterClause?.parameters.map(\.name.text)
    name = declaration.name.text + (parameters.map { "<" + $0.joined(separator: ", ") + ">" } ?? "")
    isFinal = declaration.modifiers.has(.final)
    isVisibleOutside = declaration.modifiers.has(.open) || declaration.modifiers.has(.public)
    access = declaration.modifiers.has(.open) ? "open" : "public"
    hasArchivableSuperclass = !missing.contains("Archivable") && !inherited.contains("Archivable")
    isNSObject = !missing.contains("NSObjectProtocol")
    lacksSecureCoding = missing.contains("NSSecureCoding")
    inheritsSecureCoding = hasArchivableSuperclass && (mayConform || !inherited.contains("NSSecureCoding"))
    hasDesignatedInit = initialisers.contains { !$0.modifiers.has(.convenience) }
    hasOwnCoder = initialisers.contains { $0.signature.parameterClause.parameters.map(\.firstName.text) == ["coder"] }
    // A final class whose inheritance list shows that it has no superclass cannot be an `NSObject`.
    let standsAlone = isFinal && declaration.inheritsPlainly.first ?? true
    addsSecureCoding =
      mayConform && lacksSecureCoding && !hasArchivableSuperclass && !standsAlone && !(isFinal && hasOwnCoder)
  }

  var source: [String] {
    let override = hasArchivableSuperclass ? "override " : ""
    let flags = (inheritsInitialisers ? ["isAssignedAfterInit"] : []) + (hasOwnCoder ? ["hasOwnCoder"] : [])
    let schema = model.schema(
      of: name, above: hasArchivableSuperclass ? "super._archiveSchema" : nil, flags: flags, checksIsolation: true)
    return [
      Model.isolation,
      "\(silencer)\(access) \(override)class var _archiveSchema: _ArchiveSchema {\n\(schema)\n}",
      """
      \(silencer)\(access) \(override)func _archiveFields(to _writer: _FieldWriter) throws {
      \(hasArchivableSuperclass ? "try super._archiveFields(to: _writer.above)" : "")
      \(model.propertyWrites)
      }
      """,
    ] + initialisers + secureCoding
  }

  /// The source of the `NSSecureCoding` conformance, with its isolation.
  ///
  /// The macro cannot see isolation that a class inherits. So unless the class is marked `@MainActor` or has its own
  /// `init(coder:)`, the generated methods are `nonisolated`, and check the isolation at run time.
  var secureCodingConformance: String {
    (isMainActor ? "@MainActor " : hasOwnCoder ? "" : "nonisolated ") + "NSSecureCoding"
  }

  private var isMainActor: Bool { model.typeAttributes.unconditional.named("MainActor") != nil }

  /// The attribute that silences deprecation warnings, if needed. A subclass always gets it, since its superclass's
  /// generated members may be marked as deprecated.
  private var silencer: String { model.hasDeprecatedMembers || hasArchivableSuperclass ? Model.deprecation : "" }

  /// Whether the class inherits its superclass's initialisers. The macro then adds none, since that would end the
  /// inheritance.
  private var inheritsInitialisers: Bool { hasArchivableSuperclass && !hasDesignatedInit }

  private var propertyReads: String {
    if isFinal { return model.propertyReads(from: "_reader") }
    let level = "_reader.level(of: _Model.self)"
    // If every property is inside an `#if`, declare no `_level`: it might go unused, and cause a warning.
    guard model.properties.contains(where: \.condition.isAlways) else { return model.propertyReads(from: level) }
    return "let _level = \(level)\n" + model.propertyReads(from: "_level")
  }

  private var initialisers: [String] {
    guard !inheritsInitialisers else { return [] }
    let reads = "typealias _Model = \(name)\n" + propertyReads
    let hasImplicitInit = !hasDesignatedInit && model.properties.allSatisfy(\.hasDefault)
    if hasImplicitInit, isFinal, !isNSObject {
      return ["\(silencer)public convenience init(_archive _reader: _FieldReader) throws {\nself.init()\n\(reads)\n}"]
    }
    let superCall = hasArchivableSuperclass ? "\ntry super.init(_archive: _reader)" : ""
    let implicitInit = isNSObject ? "\(isVisibleOutside ? "public " : "")override init() { super.init() }" : "init() {}"
    return ["\(silencer)public required init(_archive _reader: _FieldReader) throws {\n\(reads)\(superCall)\n}"]
      + (hasImplicitInit ? [implicitInit] : [])
  }

  private var secureCoding: [String] {
    if hasOwnCoder { return addsSecureCoding ? ["\(access) class var supportsSecureCoding: Bool { false }"] : [] }
    guard addsSecureCoding || !lacksSecureCoding, !inheritsInitialisers else { return [] }
    let isolation = isMainActor ? "" : "nonisolated "
    let initialiser = """
      public \(isolation)required convenience init?(coder: NSCoder) {
      do {
      let record = try _ForeignRecord(coder, for: Self.self)
      try self.init(_forwarding: record.reader)
      try record.finish(self)
      } catch {
      coder.failWithError(error)
      return nil
      }
      }
      """
    let encode = "\(isolation)func encode(with coder: NSCoder) { _ForeignRecord.encode(self, with: coder) }"
    let support = "\(isolation)class var supportsSecureCoding: Bool { true }"
    guard inheritsSecureCoding else { return [initialiser, "\(access) \(encode)", "\(access) \(support)"] }
    // Apple's unarchiver requires every class that implements `init(coder:)` to override `supportsSecureCoding` too.
    return [
      initialiser, "\(access) override \(encode)", "#if canImport(ObjectiveC)\n\(access) override \(support)\n#endif",
    ]
  }
}
