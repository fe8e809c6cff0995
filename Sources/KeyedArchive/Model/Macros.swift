#if _runtime(_ObjC)
  /// Archives every stored property of a class or struct, or every case of an enum. A subclass needs the macro too.
  ///
  /// If a class declares conformance to `NSSecureCoding`, the macro generates the required members. It does not add the
  /// conformance itself, because Objective-C refuses it for nested, private and generic classes.
  @attached(
    member, conformances: Archivable, NSObjectProtocol, NSSecureCoding,
    names: named(init), named(_archiveSchema), named(_archiveIsolation), named(_archiveFields), named(encode),
    named(supportsSecureCoding))
  @attached(
    extension, conformances: Archivable, names: named(init))
  public macro Archivable(name: String? = nil, formerNames: [String] = [], version: Int = 1) =
    #externalMacro(module: "ArchiveMacros", type: "InteropArchivableMacro")
#else
  /// Archives every stored property of a class or struct, or every case of an enum.
  ///
  ///     @Archivable final class Contact {
  ///       var name = ""
  ///       weak var manager: Contact?
  ///       @ArchiveIgnored var cache: Data?
  ///     }
  ///
  /// A subclass needs the macro too. On an `NSObject` subclass it also supplies `NSSecureCoding`.
  ///
  /// - Parameters:
  ///   - name: The class name in archives. By default the type's own, without its module or outer types.
  ///   - formerNames: Class names that earlier archives used.
  ///   - version: The version of this type's own properties; see ``ArchiveMigration(from:)``.
  @attached(
    member, conformances: Archivable, NSObjectProtocol, NSSecureCoding,
    names: named(init), named(_archiveSchema), named(_archiveIsolation), named(_archiveFields), named(encode),
    named(supportsSecureCoding))
  @attached(
    extension, conformances: Archivable, NSSecureCoding, names: named(init))
  public macro Archivable(name: String? = nil, formerNames: [String] = [], version: Int = 1) =
    #externalMacro(module: "ArchiveMacros", type: "ArchivableMacro")
#endif

/// Leaves a property out of archives. The property needs a default value, which it gets when its owner is decoded.
@attached(peer)
public macro ArchiveIgnored() = #externalMacro(module: "ArchiveMacros", type: "MarkerMacro")

/// Sets the name of a property or an enum case in archives, or lists the names that earlier archives used.
///
/// - Parameters:
///   - name: The name in archives. By default it is the name in the source.
///   - formerNames: Earlier names, which are still accepted when reading.
@attached(peer)
public macro ArchiveKey(_ name: String? = nil, formerNames: [String] = []) =
  #externalMacro(module: "ArchiveMacros", type: "MarkerMacro")

/// Stores an optional reference only if something else in the archive holds the object, as `weak` does.
@attached(peer)
public macro ArchiveConditional() = #externalMacro(module: "ArchiveMacros", type: "MarkerMacro")

/// Marks the enum case that is decoded for any stored case that the enum does not have, such as one from a later
/// version.
///
///     @ArchiveFallback case other(ArchivedValue)
///
/// Its value holds the stored case, which is written back unchanged when the enum is archived.
@attached(peer)
public macro ArchiveFallback() = #externalMacro(module: "ArchiveMacros", type: "MarkerMacro")

/// Marks a static list of the subclasses and conforming types that may be decoded wherever this type is in use.
///
///     @ArchiveAllowed static let kinds: [Any.Type] = [Car.self, Bike.self]
@attached(peer)
public macro ArchiveAllowed() = #externalMacro(module: "ArchiveMacros", type: "MarkerMacro")

/// Marks a static function that reshapes a value's stored fields, its `ArchiveRecord`, from one version to the next.
///
///     @ArchiveMigration(from: 1) static func wrapPhone(_ record: inout ArchiveRecord) throws {
///       record.set([try record.remove(String.self, forKey: "phone")], forKey: "phones")
///     }
///
/// Steps run in order, superclasses first. Each runs once for an object, and should only change the record.
@attached(peer)
public macro ArchiveMigration(from version: Int) = #externalMacro(module: "ArchiveMacros", type: "MarkerMacro")
