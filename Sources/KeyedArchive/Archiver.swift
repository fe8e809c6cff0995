@_exported import Foundation
@_exported import Plist

/// Writes object graphs as keyed archives that `NSKeyedUnarchiver` can read.
public struct Archiver: Sendable {
  /// The format to write.
  public var format: ArchiveFormat
  /// Class names to write in place of the types' own.
  public var aliases: [String: Any.Type]
  /// Classes that may be written although they only support `NSCoding`.
  package var trustedClasses: [AnyClass]
  /// What would be too large to read back.
  public var limits: ArchiveLimits

  /// For tests that compare the two paths.
  @_spi(Testing) public var paths = CodingPaths.both

  /// Creates an archiver.
  public init(
    format: ArchiveFormat = .binary, aliases: [String: Any.Type] = [:], trusting trustedClasses: [AnyClass] = [],
    limits: ArchiveLimits = ArchiveLimits()
  ) {
    self.format = format
    self.aliases = aliases
    self.trustedClasses = trustedClasses
    self.limits = limits
  }

  /// Archives a value: an `@Archivable`, `NSSecureCoding` or `Codable` type, a Foundation value, or any collection
  /// of these. Equal input gives equal bytes.
  public func encode<Value>(_ value: Value) throws -> Data { try encode(value, after: nil, audit: nil) }

  /// Archives the properties of a struct or class, or the entries of a dictionary, as the top keys of an archive.
  ///
  /// It is the counterpart of ``Unarchiver/decodeTopKeys(_:from:)``, for files that have other top keys than `root`.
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
        // The general path writes any other value, and says what is wrong with one that cannot be written.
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
