import TestSupport
import Testing

@Archivable(name: "Item") private final class Item {
  var name = ""
  var next: Item?
  var link = URL(filePath: "/" + String(repeating: "a", count: 80))
  var anything: Any?
}

@Archivable(name: "Item") private final class LaterItem {
  var extra = 1
  var name = "later"
  var link = URL(filePath: "/" + String(repeating: "b", count: 80))
}

@Archivable private struct Secret { var code = 1 }

/// Adds its own type to what the decode allows.
private struct Envelope: Codable { @Archived var holder = Holder() }

@Archivable private struct Holder {
  @ArchiveAllowed static let allowed: [Any.Type] = [Secret.self]
  var anything: Any? = Secret()
}

/// Ignores a failure, which then ends the whole call.
private struct Careless: Codable {
  init() {}
  init(from decoder: any Decoder) throws { _ = try? decoder.singleValueContainer().decode(Archived<Item>.self) }
  func encode(to encoder: any Encoder) throws { try? [Archived(wrappedValue: {})].encode(to: encoder) }
}

@Archivable private final class Hidden: NSObject {}

private struct HiddenEnvelope: Codable { @Archived var hidden = Hidden() }

/// Its inner object may hold a `Hidden` only if it has an envelope, which allows that class.
final class ReusedNest: NSObject, NSSecureCoding {
  static var supportsSecureCoding: Bool { true }
  private var inner: ReusedNest?
  private var envelope: HiddenEnvelope?
  private var anything: Any?

  fileprivate init(inner: ReusedNest? = nil, envelope: HiddenEnvelope? = nil, anything: Any? = nil) {
    self.inner = inner
    self.envelope = envelope
    self.anything = anything
  }

  init?(coder: NSCoder) {
    inner = coder.decodeObject(of: ReusedNest.self, forKey: "inner")
    envelope = coder.decodeValue(HiddenEnvelope.self, forKey: "envelope")
    if inner == nil { anything = coder.decodeObject(forKey: "anything") }
  }

  func encode(with coder: NSCoder) {
    coder.encode(inner, forKey: "inner")
    if let envelope { try? coder.encodeValue(envelope, forKey: "envelope") }
    coder.encode(anything, forKey: "anything")
  }
}

/// Keeps its coders, and codes another value in the middle of its own.
private struct Keeper: Codable {
  var decoder: (any Decoder)?
  var inner = 0
  var onEncode: (any Encoder) -> Void = { _ in }

  init(onEncode: @escaping (any Encoder) -> Void) { self.onEncode = onEncode }

  init(from decoder: any Decoder) throws {
    self.decoder = decoder
    inner = try roundTrip(["a": 1])["a", default: 0] + Int(from: decoder)
  }

  func encode(to encoder: any Encoder) throws {
    onEncode(encoder)
    try roundTrip(["a": 2])["a", default: 0].encode(to: encoder)
  }
}

/// Each thread uses its writer, its sessions and its allow-list again. No call may be able to tell.
@Suite struct SessionReuseTests {
  private typealias Call = @Sendable () throws -> Data

  private static func item(_ name: String, holding anything: Any? = nil) -> Item {
    let item = Item()
    item.name = name
    item.anything = anything
    return item
  }

  /// Calls that leave as much as they can behind. Many fail half way.
  private func calls() throws -> [Call] {
    func decoding<Value>(_: Value.Type, _ data: Data, by unarchiver: Unarchiver = Unarchiver()) -> [Call] {
      let damaged = [data.count / 2, data.count * 3 / 4].map { place in
        var data = data
        data[place] ^= 1
        return data
      }
      return ([data] + damaged).map { data in { try Archiver().encode(unarchiver.decode(Value.self, from: data)) } }
    }
    let ring = Self.item(String(repeating: "ring ", count: 20))
    ring.next = ring
    defer { ring.next = nil }
    let withSecret = try Archiver().encode(Self.item("secret", holding: Secret()))
    let decodes: [[Call]] = try [
      decoding(Item.self, Archiver().encode(ring)),
      decoding(
        Item.self, Archiver().encode(Self.item(String(repeating: "text ", count: 20), holding: [["a"], 1] as [Any]))),
      decoding(Item.self, Archiver().encode(LaterItem())),
      decoding(Item.self, withSecret),
      decoding(Item.self, withSecret, by: Unarchiver(allowing: [Secret.self])),
      decoding(Item.self, withSecret, by: Unarchiver(aliases: ["Secret": Holder.self])),
      decoding(
        Item.self, withSecret, by: Unarchiver(allowing: [Secret.self], limits: ArchiveLimits(maxObjectDepth: -63))),
      decoding(Envelope.self, Archiver().encode(Envelope())),
      decoding(Careless.self, Archiver().encode(Secret())),
      decoding([FuzzBinder].self, Archiver().encode(FuzzBinder.samples())),
      decoding([String: Int].self, Data(#"{ a = <*I1>; }"#)),
    ]
    let encodes: [Call] = [
      { try Archiver().encode(Careless()) },
      { try Archiver().encode([Self.item("a"), Self.item("b", holding: {})]) },
      { try Archiver(aliases: ["Other": Item.self]).encode(Self.item("alias")) },
      { try Archiver(limits: ArchiveLimits(maxSize: 600)).encode(FuzzRow()) },
      { try Archiver().encode((0..<400).map { "word \($0 % 300)" }) },
      { try Archiver().encode((0..<400).map { ["word \(300 - $0 % 300)": [nil, 1]] }) },
    ]
    let targets = try [FuzzTarget.handWritten, .codable, .apple].map { target -> Call in
      let seed = try target.seeds()[0]
      return { Data(try target.run(seed) ? [1] : [0]) }
    }
    return decodes.joined() + encodes + targets
  }

  private static func outcome(of call: Call) -> String {
    do {
      return try call().base64EncodedString()
    } catch {
      return "failed: \(error)"
    }
  }

  @Test func everyCallDoesWhatItDoesOnANewThread() throws {
    let calls = try calls()
    let expected = try calls.flatMap { call in try inThreads { _ in Self.outcome(of: call) } }
    #expect((10..<calls.count - 10).contains(expected.count { $0.hasPrefix("failed") }))
    for first in calls.indices {
      for second in calls.indices {
        _ = Self.outcome(of: calls[first])
        #expect(Self.outcome(of: calls[second]) == expected[second], "call \(second) after call \(first)")
      }
    }
  }

  @Test(arguments: [[true, false], [false, true]])
  func whatOneArchiveAllowedIsNotAllowedInTheNext(hasEnvelope: [Bool]) throws {
    for hasEnvelope in hasEnvelope {
      let nest = ReusedNest(inner: ReusedNest(envelope: hasEnvelope ? HiddenEnvelope() : nil, anything: Hidden()))
      let data = try Archiver().encode(nest)
      #expect(
        failure { try Unarchiver().decode(ReusedNest.self, from: data) }?.kind == (hasEnvelope ? nil : .disallowedClass)
      )
    }
  }

  @Test func noValueOutlivesItsCall() throws {
    weak var decoded: Item?
    weak var encoded: Item?
    do {
      let item = Self.item("a", holding: [Self.item("b")])
      encoded = item
      decoded = try roundTrip(item, allowing: [Item.self])
    }
    #expect(decoded == nil && encoded == nil)
  }

  @Test func aCoderThatAModelKeptStaysClosed() throws {
    var encoder: (any Encoder)?
    let data = try Archiver().encode(Keeper { encoder = $0 })
    let keeper = try Unarchiver().decode(Keeper.self, from: data)
    #expect(keeper.inner == 3)
    var errors: [ArchiveError.Kind?] = []
    let next = try Archiver().encode(
      Keeper { _ in
        errors.append(failure { try encoder.map(5.encode) }?.kind)
        errors.append(failure { try keeper.decoder.map(Int.init(from:)) }?.kind)
      })
    #expect(errors == [.unsupported, .unsupported])
    #expect(next == data)
  }
}
