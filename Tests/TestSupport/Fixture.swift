/// What the committed stores in Tests/Fixtures hold. These types and values never change.
package enum Fixture {
  @Archivable(version: 2) class Item {
    private var code = 0
    weak var crate: Crate?

    init(code: Int) { self.code = code }
    var text: String { "item \(code) in \(crate?.name ?? "nothing")" }
  }

  @Archivable final class Crate: Item {
    private var code = ""
    var name = ""
    var items: [Item] = []
    var states: [State] = []
    var twice: [Int??] = []
    var wide = Wrapper<UInt64>(value: 0)
    var labels: [Int: Set<String>] = [:]
    var price = Decimal(0)
    var note: Note?
    var extra: (any Sendable)?

    convenience init(name: String) {
      self.init(code: 7)
      self.name = name
      code = "own"
      items = [Item(code: 8)]
      items[0].crate = self
      states = [.empty, .full(3, since: Date(timeIntervalSinceReferenceDate: 0.25))]
      twice = [nil, .some(nil), 1]
      wide.value = .max
      labels = [1: ["$null", "é"]]
      price = Decimal(1999) / 100
      note = Note(text: "hi", id: UUID(uuid: (1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 1, 2, 3, 4, 5, 6)))
      extra = State.empty
    }

    override var text: String {
      let parts: [Any] = [
        super.text, code, items.map(\.text), states, twice, wide, labels[1]?.sorted() as Any, price, note as Any,
        extra as Any,
      ]
      return "\(parts)"
    }
  }

  @Archivable enum State {
    case empty
    case full(Int, since: Date)
  }

  @Archivable struct Wrapper<Value> { var value: Value }

  struct Note: Codable {
    let text: String
    let id: UUID
  }

  /// The bytes 0 to 31, as an encryption key.
  package static let keyLine = "ak1-094ba89a-000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"

  private static let keys = ["plain", "needs/hashing", "é" + String(repeating: "k", count: 600), "xml"]

  package static func write(to archives: Archives) throws {
    for key in keys {
      try archives.saveData(
        Archiver(format: key == "xml" ? .xml : .binary).encode(Crate(name: String(key.prefix(5)))), forKey: key)
    }
  }

  /// The keys that are missing, surplus or read wrongly.
  package static func differences(in archives: Archives) throws -> [String] {
    var archives = archives
    archives.unarchiver.allowedTypes = [State.self]
    return try Set(archives.keys() + keys).filter { key in
      let expected = Crate(name: String(key.prefix(5)))
      guard let crate = try archives.load(Crate.self, forKey: key) else { return true }
      return crate.text != expected.text || crate.items.first?.crate !== crate || !keys.contains(key)
    }.sorted()
  }
}
