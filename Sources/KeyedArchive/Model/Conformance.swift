/// Detects whether a conformance is isolated to the main actor, as in `: @MainActor Codable`.
///
/// On Linux a cast finds such a conformance on any thread, and the language has no way to ask. So this reads the
/// conformance's descriptor, whose layout is part of Swift's stable ABI. `IsolationTests` checks these assumptions.
enum Conformance {
  static func isCodingIsolated(_ type: Any.Type) -> Bool {
    isIsolated(type as? any Decodable.Type) || isIsolated(type as? any Encodable.Type)
      || isIsolated(type as? any RawRepresentable.Type) || isIsolated(type as? any NSCoding.Type)
  }

  static func isHashingIsolated(_ type: Any.Type) -> Bool { isIsolated(type as? any Hashable.Type) }

  /// Whether a conformance is isolated to the main actor. `Existential` must be the existential metatype of a single
  /// protocol. In memory that is a type and a witness table, whose first word points to the conformance's descriptor.
  private static func isIsolated<Existential>(_ conformance: Existential?) -> Bool {
    typealias Parts = (type: UnsafeRawPointer, witnessTable: UnsafePointer<UnsafeRawPointer>)
    // An Objective-C protocol has no witness table, and cannot have an isolated conformance.
    guard let conformance, MemoryLayout<Existential>.size == MemoryLayout<Parts>.size else { return false }
    let descriptor = unsafeBitCast(conformance, to: Parts.self).witnessTable.pointee
    let flags = Int(descriptor.load(fromByteOffset: 12, as: UInt32.self))
    guard flags & 1 << 19 != 0 else { return false }
    // Bit 19 says that there is a global actor. Its name follows the optional parts that the other flags announce.
    var part = descriptor + 16
    if flags & 1 << 6 != 0 { part += 4 }  // The module of a retroactive conformance.
    part += 12 * (flags >> 8 & 0xFF)  // Conditional requirements.
    part += 8 * (flags >> 24 & 0xFF)  // Parameter packs.
    if flags & 1 << 16 != 0 { part += 4 + 8 * Int(part.load(as: UInt32.self)) }  // Resilient witnesses.
    if flags & 1 << 17 != 0 { part += 12 }  // The pattern of a generic witness table.
    let mangledName = (part + Int(part.load(as: Int32.self))).assumingMemoryBound(to: CChar.self)
    return strncmp(mangledName, "ScM", 3) == 0
  }
}
