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
  public func encode<Value>(_ value: Value) throws -> Data {
    let plan = PlanCache.plan(for: Value.self)
    let template = (aliases.isEmpty ? plan.opening(of: value)?.template : nil) ?? .bare
    let binary = try template.archive(self) { try plan.encode(value, to: $0) }
    return format == .binary ? binary : try PlistValue(data: binary, limits: limits).encoded(as: format, limits: limits)
  }
}
