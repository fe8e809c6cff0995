/// A keyed archive as plain data, which can be inspected, edited and written back without any of its classes.
///
///     var graph = try ArchiveGraph(data: data)
///     for id in graph.objectIDs {
///       guard case .object(var object) = try graph.node(.uid(id)) else { continue }
///       guard object.className == "OldApp.Contact" else { continue }
///       object.className = "Contact"
///       try graph.replace(id, with: .object(object))
///     }
public struct ArchiveGraph: Equatable, Sendable {
  /// A value in the archive, after any reference to it has been followed.
  public enum Node: Equatable, Sendable {
    /// A nil value, which the archive stores as `$null`.
    case null
    /// A plain value. An array may hold further references.
    case value(PlistValue)
    /// An instance of a class.
    case object(Object)
  }

  /// A stored instance of a class.
  public struct Object: Equatable, Sendable {
    /// The name of the object's class.
    public var className: String
    /// The names of the superclasses, the nearest first.
    public var superclassNames: [String]
    /// The fields under their stored keys. A reference is a ``PlistValue/uid(_:)``.
    public var fields: PlistDictionary

    /// Creates an object.
    public init(className: String, superclassNames: [String] = ["NSObject"], fields: PlistDictionary = [:]) {
      self.className = className
      self.superclassNames = superclassNames
      self.fields = fields
    }
  }

  /// The archive's top-level values, by key. Usually there is one: a reference under `root`.
  public var top: PlistDictionary
  private var entries: [PlistValue]
  /// `$archiver`, `$version` and whatever else the archive has at its top level.
  private var header: PlistDictionary
  /// Maps the names of a class and its superclasses to the UID of the class description that added or edited objects
  /// use.
  private var classIDs: [[String]: UInt32] = [:]

  /// Creates an archive with nothing in it.
  public init() {
    top = [:]
    entries = [.string("$null")]
    header = ["$archiver": .string("NSKeyedArchiver"), "$version": .integer(100_000)]
  }

  /// Reads a keyed archive in any format, and checks that every reference and class description in it is valid.
  ///
  /// - Throws: An ``ArchiveError`` of the kind `corrupt` if the data is damaged or is not a property list,
  ///   `typeMismatch` if it is a plain property list, `tooNew` if it is in a later format of ArchiveKit, or `limit` if
  ///   it exceeds `limits`.
  /// - Complexity: O(*n*) in the size of the archive, which is read twice and held in memory.
  public init(data: Data, limits: ArchiveLimits = ArchiveLimits()) throws {
    guard try StoredArchive.check(data, limits: limits),
      case .dictionary(var header) = try PlistValue(data: data, limits: limits)
    else {
      throw ArchiveError(
        .typeMismatch, "this is a plain property list, not a keyed archive", remedy: "Read it as a PlistValue.")
    }
    guard case .dictionary(let top) = header["$top"], case .array(let entries) = header["$objects"] else {
      throw ArchiveHeader.missingTables
    }
    header["$top"] = nil
    header["$objects"] = nil
    self.top = top
    self.entries = entries
    self.header = header
  }

  /// The identifiers of all class instances in the archive, whether or not anything refers to them.
  ///
  /// - Complexity: O(*n*) in the number of entries, on each access.
  public var objectIDs: [UInt32] { entries.indices.filter { entries[$0]["$class"] != nil }.map(UInt32.init) }

  /// Resolves a field's value: returns the entry that it refers to if it is a UID, and otherwise the value itself.
  ///
  /// - Throws: An ``ArchiveError`` of the kind `corrupt` if the UID refers to no entry, or to an object without a valid
  ///   class.
  /// - Complexity: O(*n*) in the number of the object's fields.
  public func node(_ value: PlistValue) throws -> Node {
    guard case .uid(let id) = value else { return value == .null ? .null : .value(value) }
    let entry = try entry(id)
    guard case .dictionary(var fields) = entry, let reference = fields["$class"] else {
      return entry == .string("$null") || entry == .null ? .null : .value(entry)
    }
    fields["$class"] = nil
    let (name, description) = try describedClass(reference, of: Int(id))
    guard case .array(let classes) = description["$classes"] else {
      return .object(Object(className: name, superclassNames: [], fields: fields))
    }
    return .object(
      Object(className: name, superclassNames: classes.dropFirst().prefix(64).compactMap(\.string), fields: fields))
  }

  /// Adds an entry to the archive, and returns the reference to put in a field or in ``top``.
  ///
  /// - Complexity: O(*n*) on average, in the number of the node's fields.
  public mutating func add(_ node: Node) -> PlistValue {
    let entry = stored(node)
    entries.append(entry)
    return .uid(UInt32(entries.count - 1))
  }

  /// Replaces the entry with the identifier `id`. Everything that referred to the old entry then refers to the new one.
  ///
  /// - Throws: An ``ArchiveError`` of the kind `corrupt` if there is no such entry.
  /// - Complexity: O(*n*) on average, in the number of the node's fields.
  public mutating func replace(_ id: UInt32, with node: Node) throws {
    _ = try entry(id)
    let entry = stored(node)
    entries[Int(id)] = entry
  }

  /// Returns the archive's bytes in the given format. Entries keep their identifiers.
  ///
  /// - Throws: An ``ArchiveError`` of the kind `corrupt` if an edit has left an invalid reference or class,
  ///   `unsupported` if the format cannot store one of the values, or `limit` if the archive exceeds `limits`.
  /// - Complexity: O(*n*) in the size of the archive, which is written and then read back to check it.
  public func encoded(as format: ArchiveFormat, limits: ArchiveLimits = ArchiveLimits()) throws -> Data {
    var plist = header
    plist["$top"] = .dictionary(top)
    plist["$objects"] = .array(entries)
    let data = try PlistValue.dictionary(plist).encoded(as: format, limits: limits)
    try StoredArchive.check(data, limits: limits)
    return data
  }

  /// Returns whether two archives have equal headers and top-level values, and equal entries under the same
  /// identifiers.
  ///
  /// - Complexity: O(*n*) in the size of the archives.
  public static func == (left: ArchiveGraph, right: ArchiveGraph) -> Bool {
    left.top == right.top && left.entries == right.entries && left.header == right.header
  }

  private func entry(_ id: UInt32) throws -> PlistValue {
    guard id < entries.count else { throw ArchiveError.malformed("the UID \(id) refers to no object") }
    return entries[Int(id)]
  }

  private func describedClass(_ reference: PlistValue, of id: Int) throws -> (name: String, description: PlistValue) {
    guard case .uid(let classID) = reference, case let description = try entry(classID),
      case .dictionary(let fields) = description, fields.count <= 16, let stored = fields["$classname"]
    else { throw ArchiveError.malformed("object \(id) has no valid class") }
    var name = stored.string
    if case .uid(let nameID) = stored { name = try entry(nameID).string }
    guard let name else { throw ArchiveError.malformed("the class of object \(id) has no valid name") }
    return (name, description)
  }

  private mutating func stored(_ node: Node) -> PlistValue {
    switch node {
    case .null: return .string("$null")
    case .value(.string("$null")):
      return stored(.object(Object(className: "NSString", fields: ["NS.string": .string("$null")])))
    case .value(let value): return value
    case .object(var object):
      let names = [object.className] + object.superclassNames
      if classIDs[names] == nil {
        classIDs[names] = UInt32(entries.count)
        entries.append(
          .dictionary(["$classname": .string(object.className), "$classes": .array(names.map(PlistValue.string))]))
      }
      object.fields["$class"] = classIDs[names].map(PlistValue.uid)
      return .dictionary(object.fields)
    }
  }
}
