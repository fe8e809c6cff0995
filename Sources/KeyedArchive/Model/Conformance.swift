/// Tells whether a conformance is isolated to a global actor, as in `: @MainActor Codable`.
///
/// On Linux a cast finds such a conformance on any thread, and the language has no way to ask. So this reads the flag in
/// the conformance's descriptor, whose layout is part of Swift's stable ABI. `IsolationTests` pins what it relies on.
enum Conformance {
  static func isCodingIsolated(_ type: Any.Type) -> Bool {
    isIsolated(type as? any Decodable.Type) || isIsolated(type as? any Encodable.Type)
      || isIsolated(type as? any RawRepresentable.Type) || isIsolated(type as? any NSCoding.Type)
  }

  static func isHashingIsolated(_ type: Any.Type) -> Bool { isIsolated(type as? any Hashable.Type) }

  private static var flagsOffset: Int { 12 }
  private static var globalActorFlag: UInt32 { 1 << 19 }

  /// `Existential` is the metatype of one protocol: a type, and a witness table that begins with the descriptor.
  private static func isIsolated<Existential>(_ conformance: Existential?) -> Bool {
    typealias Parts = (type: UnsafeRawPointer, witnessTable: UnsafePointer<UnsafeRawPointer>)
    // A protocol of Objective-C has no witness table, and cannot have an isolated conformance.
    guard let conformance, MemoryLayout<Existential>.size == MemoryLayout<Parts>.size else { return false }
    let descriptor = unsafeBitCast(conformance, to: Parts.self).witnessTable.pointee
    return descriptor.load(fromByteOffset: flagsOffset, as: UInt32.self) & globalActorFlag != 0
  }
}
