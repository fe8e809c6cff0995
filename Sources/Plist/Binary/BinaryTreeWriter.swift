import Foundation

/// Writes a `PlistValue` tree as a binary plist, through a `BinaryPlistWriter`.
struct BinaryTreeWriter: ~Copyable {
  private var writer = BinaryPlistWriter()
  private var stack = Buffer<BinaryPlistWriter.Reference>()
  /// The object written for each UID, indexed by the UID: its reference plus one, or zero if there is none yet. A UID
  /// far above the number of objects goes in `distantUIDs` instead, to keep this table small.
  private var uids = Buffer<BinaryPlistWriter.Reference>()
  private var distantUIDs: [UInt32: BinaryPlistWriter.Reference] = [:]
  private let stackGuard = StackGuard()
  private let limits: ArchiveLimits

  static func write(_ value: PlistValue, limits: ArchiveLimits) throws -> Data {
    var tree = BinaryTreeWriter(limits: limits)
    try tree.push(value, depth: 1)
    return try tree.writer.finish(top: tree.stack[0], limits: limits)
  }

  private init(limits: ArchiveLimits) { self.limits = limits }

  private mutating func push(_ value: PlistValue, depth: Int) throws {
    guard value.isContainer else {
      try pushLeaf(value)
      return
    }
    guard depth <= limits.maxDepth else { throw limits.depthError(at: "in the value") }
    try stackGuard.check()
    let start = stack.count
    for child in try Self.children(of: value) { try push(child, depth: depth + 1) }
    close(value, from: start)
  }

  private static func children(of value: PlistValue) throws -> [PlistValue] {
    switch value {
    case .array(let elements), .set(let elements): return elements
    case .dictionary(let dictionary):
      if dictionary.keys.contains(where: \.isContainer) {
        throw ArchiveError(.unsupported, "a dictionary key is a container")
      }
      let order = dictionary.keys.keyOrder
      return Array(count: 2 * order.count) { ($0 & 1 == 0 ? dictionary.keys : dictionary.values)[order[$0 / 2]] }
    default: return []
    }
  }

  private mutating func close(_ container: PlistValue, from start: Int) {
    let reference =
      switch container {
      case .dictionary: writer.dictionary(popping: &stack, from: start)
      case .set: writer.array(popping: &stack, from: start, isSet: true)
      default: writer.array(popping: &stack, from: start)
      }
    stack.append(reference)
  }

  @inline(never)
  private mutating func pushLeaf(_ value: PlistValue) throws {
    try limits.checkSize(writer.sizeSoFar)
    guard case .uid(let uid) = value else {
      stack.append(writer.leaf(value))
      return
    }
    stack.append(reference(for: uid))
  }

  private mutating func reference(for uid: UInt32) -> BinaryPlistWriter.Reference {
    guard uid < 1024 + 16 * writer.objectCount else {
      let reference = distantUIDs[uid] ?? writer.uid(uid)
      distantUIDs[uid] = reference
      return reference
    }
    let place = Int(uid)
    if place >= uids.count { uids.append(0, times: place + 1 - uids.count) }
    if uids[place] == 0 { uids[place] = (distantUIDs[uid] ?? writer.uid(uid)) + 1 }
    return uids[place] - 1
  }
}

extension BinaryPlistWriter {
  /// Writes a value that is not an array, set or dictionary. Traps if `value` is one of those.
  package mutating func leaf(_ value: PlistValue) -> Reference {
    switch value {
    case .null: null()
    case .bool(let value): bool(value)
    case .integer(let value): integer(value)
    case .unsignedInteger(let value): integer(unsigned: value)
    case .real(let value): real(value)
    case .date(let value): date(value)
    case .data(let value): ByteView.lending(value) { data($0) }
    case .string(let value): string(value)
    case .uid(let value): uid(value)
    case .array, .set, .dictionary: preconditionFailure("A container is not a leaf")
    }
  }
}
