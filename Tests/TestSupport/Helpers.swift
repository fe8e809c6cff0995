@_exported import ArchiveKit
@_exported import ArchiveStoreTesting
import StoreSupport

@_exported import struct StoreWorkload.SeededGenerator

/// The error that `body` throws. Nil if it throws none, or one of another type, so nil is no proof of success.
package func failure<Result>(_ body: () throws -> Result) -> ArchiveError? {
  do {
    _ = try body()
    return nil
  } catch {
    return error as? ArchiveError
  }
}

package func roundTrip<Value>(_ value: Value, _ format: ArchiveFormat = .binary, allowing: [Any.Type] = []) throws
  -> Value
{
  try Unarchiver(allowing: allowing).decode(Value.self, from: Archiver(format: format).encode(value))
}

/// Archives a value of one type and reads it as another.
package func reread<Value>(_ value: some Any, as type: Value.Type, allowing: [Any.Type] = []) throws -> Value {
  try Unarchiver(allowing: allowing).decode(type, from: Archiver().encode(value))
}

/// The bytes that a store makes of a value: its archive, with a checksum.
package func storedForm(of value: some Any) throws -> Data? {
  let archives = try Archives(url: "memory:")
  try archives.save(value, forKey: "value")
  return try archives.loadData(forKey: "value")
}

/// Runs `work` on threads with the stack that Apple platforms give a secondary thread.
@discardableResult
package func inThreads<Value: Sendable>(_ count: Int = 1, _ work: @escaping @Sendable (Int) throws -> Value) throws
  -> [Value]
{
  let outcomes = Monitor<[Result<Value, any Error>]>([])
  for number in 0..<count {
    let thread = Thread {
      let outcome = Result { try work(number) }
      outcomes.withLock { $0.append(outcome) }
      outcomes.wakeAll()
    }
    thread.stackSize = 512 << 10
    thread.start()
  }
  return try outcomes.withLock(when: { $0.count == count }) { $0 }.map { try $0.get() }
}

extension Data {
  package init(_ text: String) { self.init(text.utf8) }

  /// A binary plist of the given objects, the first of them the top.
  package init(objects: [[UInt8]], offsetWidth: Int = 2, referenceWidth: Int = 1) {
    self.init("bplist00")
    var table: [UInt8] = []
    for object in objects {
      table += bigEndian(count, width: offsetWidth)
      self += object
    }
    let trailer = [offsetWidth << 8 | referenceWidth, objects.count, 0, count].flatMap { bigEndian($0, width: 8) }
    self += table + trailer
  }
}

package func bigEndian(_ number: Int, width: Int) -> [UInt8] {
  (0..<width).reversed().map { UInt8(truncatingIfNeeded: number >> (8 * $0)) }
}

extension ArchiveGraph {
  /// An archive of one object.
  package static func data(className: String, fields: (inout ArchiveGraph) -> PlistDictionary) throws -> Data {
    var graph = ArchiveGraph()
    let object = Object(className: className, fields: fields(&graph))
    graph.top["root"] = graph.add(.object(object))
    return try graph.encoded(as: .binary)
  }

  /// The archive with each object of a class changed.
  package static func editing(_ data: Data, className: String, _ edit: (inout Object) -> Void) throws -> Data {
    var graph = try ArchiveGraph(data: data)
    for id in graph.objectIDs {
      guard case .object(var object) = try graph.node(.uid(id)), object.className == className else { continue }
      edit(&object)
      try graph.replace(id, with: .object(object))
    }
    return try graph.encoded(as: .binary)
  }

  package var root: Object? {
    get throws {
      if case .object(let object) = try node(top["root"] ?? .null) { object } else { nil }
    }
  }
}

/// A clock that a test moves.
package final class TestClock: Sendable {
  private let seconds = Monitor(0.0)

  package init(for stores: Archives...) {
    for archives in stores {
      archives.setClock { [seconds] in Date(timeIntervalSince1970: 2e9 + seconds.withLock { $0 }) }
    }
  }

  package func advance(_ step: Double) { seconds.withLock { $0 += step } }
}
