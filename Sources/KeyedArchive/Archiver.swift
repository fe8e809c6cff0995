@_exported import Foundation
@_exported import Plist

/// Writes object graphs as keyed archives that `NSKeyedUnarchiver` can read.
public struct Archiver: Sendable {
  /// The format to write.
  public var format: ArchiveFormat
  /// Class names to write in place of the types' own names, each with the type that it stands for.
  public var aliases: [String: Any.Type]
  /// Classes that may be written although they only support `NSCoding`.
  package var trustedClasses: [AnyClass]
  /// The bounds on the size and depth of what is written, which keep an archive from being too large to read back.
  public var limits: ArchiveLimits

  /// Restricts encoding to the fast path or the general path, for tests that compare the two.
  @_spi(Testing) public var paths = CodingPaths.both

  /// Creates an archiver.
  ///
  /// - Parameters:
  ///   - format: The format to write.
  ///   - aliases: Class names to write in place of the types' own. A type may have only one.
  ///   - trustedClasses: Classes that may be written although they support only `NSCoding`, not `NSSecureCoding`.
  ///   - limits: The bounds on an archive's size and depth.
  public init(
    format: ArchiveFormat = .binary, aliases: [String: Any.Type] = [:], trusting trustedClasses: [AnyClass] = [],
    limits: ArchiveLimits = ArchiveLimits()
  ) {
    self.format = format
    self.aliases = aliases
    self.trustedClasses = trustedClasses
    self.limits = limits
  }

  /// Returns a keyed archive of a value and everything that it refers to.
  ///
  /// The value may be an `@Archivable`, `NSSecureCoding` or `Codable` type, a Foundation value, or any collection of
  /// these. Equal input gives equal bytes, except for a set of objects that differ only in the objects they refer to.
  ///
  /// - Throws: An ``ArchiveError``, most often of one of these kinds:
  ///   - `unsupported` if a type or value cannot be archived.
  ///   - `cycle` if objects refer to each other in a way that could not be decoded.
  ///   - `missingValue` if nothing else in the archive holds the object of an `unowned` property.
  ///   - `configuration` if names or keys clash, or a type has several aliases.
  ///   - `limit` if the archive exceeds ``limits``, or nests too deep for the thread's stack.
  ///   - `model` if a model's own code throws an error of its own, which is then the `underlyingError`.
  /// - Complexity: O(*n*) in the size of the graph, plus sorting each set and dictionary. The whole archive is built in
  ///   memory.
  public func encode<Value>(_ value: Value) throws -> Data { try encode(value, after: nil, audit: nil) }

  /// Returns a keyed archive whose top-level keys are the properties of a struct or class, or a dictionary's entries.
  ///
  /// It is the counterpart of ``Unarchiver/decodeTopKeys(_:from:)``, for files that have other top keys than `root`.
  ///
  /// - Throws: An ``ArchiveError`` of the kind `unsupported` if the value is not a struct, class or dictionary, has the
  ///   key `$class`, or is an object that something in the graph refers back to. Otherwise it throws as `encode(_:)`
  ///   does.
  /// - Complexity: As for `encode(_:)`, plus one temporary copy of the archive.
  public func encodeTopKeys<Value>(_ value: Value) throws -> Data {
    let session = EncodingSession(self, purpose: .archive)
    return try inFormat(
      session.archive(asTopKeys: true) { try PlanCache.plan(for: Value.self).encode(value, to: session) })
  }

  @inline(__always)
  func encode<Value>(_ value: Value, after predecessors: Predecessors?, audit: SaveAudit?) throws -> Data {
    try PlanCache.borrowedPlan(for: Value.self).use(as: Value.self) { plan in
      try inFormat(binary(of: value, plan: plan, after: predecessors, audit: audit))
    }
  }

  @inline(__always)
  private func binary<Value>(of value: Value, plan: Plan<Value>, after predecessors: Predecessors?, audit: SaveAudit?)
    throws -> Data
  {
    let template = aliases.isEmpty && plan.fitsTemplate(value) ? plan.template : Borrowed(Template.bare)
    if paths != .general, aliases.isEmpty, predecessors == nil, plan.fastPath.use({ $0.coversRoot }) {
      do {
        return try FastWriter.archive(value, plan: plan, with: template, options: self, audit: audit)
      } catch {
        // Fall back to the general path, which writes what the fast path declines and reports any real error.
      }
    }
    guard paths != .fast else { throw FastPath.Declined() }
    return try EncodingSession.archive(with: template, options: self, audit: audit) { session in
      if let predecessors { session.restorer.add(ofRoot: predecessors) }
      return try plan.encode(value, to: session)
    }
  }

  @inline(__always)
  private func inFormat(_ binary: Data) throws -> Data {
    format == .binary ? binary : try XMLPlistWriter.write(binary: binary, limits: limits)
  }
}
