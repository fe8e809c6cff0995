import TestSupport
import Testing

private struct Forwarding<Value: Codable & Equatable>: Codable {
  let value: Value

  init(_ value: Value) { self.value = value }
  init(from decoder: any Decoder) throws { value = try decoder.singleValueContainer().decode(Value.self) }
  func encode(to encoder: any Encoder) throws { try value.encode(to: encoder) }
}

private struct Link: Codable { let target: CodableChain }

@Archivable private final class CodableChain: Codable {
  let next: Link?

  init(next: Link?) { self.next = next }
}

@Archivable private final class UntypedChain {
  let next: Any?

  init(next: Any?) { self.next = next }
}

@Archivable private final class ObjectChain: NSObject {
  let next: NSObject?

  init(next: NSObject?) { self.next = next }
}

@Archivable private final class Owner {
  let hand: Hand

  init(hand: Hand) { self.hand = hand }
}

#if canImport(ObjectiveC)
  @objc(SavedMeansLoadableHand)
#endif
private final class Hand: NSObject, NSSecureCoding {
  static var supportsSecureCoding: Bool { true }
  var owner: Owner?

  override init() {}

  init?(coder: NSCoder) {
    super.init()
    coder.allowCycles(through: self)
    owner = coder.decodeValue(Owner.self, forKey: "owner")
  }

  func encode(with coder: NSCoder) { coder.encode(owner, forKey: "owner") }
}

@Archivable private indirect enum Nest<Value> {
  case leaf(Value)
  case deeper(Nest<[Value]>)
}

/// What could not be loaded is refused when it is saved.
@Suite struct SavedMeansLoadableTests {
  @Test func aWrapperThatCallsTheValuesOwnEncoding() throws {
    func check(_ value: some Codable & Equatable) throws { #expect(try roundTrip(Forwarding(value)).value == value) }
    try check(Date(timeIntervalSinceReferenceDate: 0.5))
    try check([UUID(): 1, UUID(): 2])
    try check(Int??.some(1))
    try check(CGRect(x: 1, y: 2, width: 3, height: 4))
    try check(Decimal(15) / 10)
    try check(URL(filePath: "/a"))
  }

  @Test func constantChainsThroughValuesThatHideTheirLinks() {
    let codable = (0..<200).reduce(CodableChain(next: nil)) { next, _ in CodableChain(next: Link(target: next)) }
    let untyped = (0..<200).reduce(UntypedChain(next: nil)) { next, _ in UntypedChain(next: [next]) }
    let archiver = Archiver(limits: ArchiveLimits(maxObjectDepth: 100))
    #expect(failure { try archiver.encode(codable) }?.kind == .limit)
    #expect(failure { try archiver.encode(untyped) }?.kind == .limit)
  }

  @Test func aConstantChainThroughAPlainSuperclass() throws {
    let chain = (0..<300).reduce(ObjectChain(next: nil)) { next, _ in ObjectChain(next: next) }
    let limits = ArchiveLimits(maxObjectDepth: 100)
    let copy = try Unarchiver(limits: limits).decode(ObjectChain.self, from: Archiver(limits: limits).encode(chain))
    #expect(Array(sequence(first: copy) { $0.next as? ObjectChain }).count == 301)
  }

  @Test func aCycleThroughAConstantAndAHandWrittenClass() throws {
    let owner = Owner(hand: Hand())
    owner.hand.owner = owner
    let copy = try roundTrip(owner)
    #expect(copy.hand.owner === copy)
    let hand = try roundTrip(owner.hand)
    #expect(hand.owner?.hand === hand)
  }

  @Test func anEmptyURL() throws {
    let url = try #require(URLComponents().url)
    #expect(try roundTrip([url]) == [url])
  }

  @Test func ourOwnKeyInAUsersDictionary() throws {
    let loaded = try roundTrip(["inner": ["AK.type": "x"]] as [String: Any])
    #expect(loaded["inner"] as? [String: String] == ["AK.type": "x"])
    #expect(failure { try Archiver().encode(NSMutableDictionary(dictionary: ["AK.type": "x"])) }?.kind == .unsupported)
  }

  @Test func valuesThatFoundationCouldNotHold() {
    #expect(failure { try Archiver().encode(Locale(identifier: "é")) }?.kind == .unsupported)
    #if !canImport(ObjectiveC)
      #expect(failure { try Archiver().encode([[[1]: 2]] as [Any]) }?.kind == .unsupported)
      #expect(failure { try Archiver().encode([Set([Decimal(1)])] as [Any]) }?.kind == .unsupported)
      for key in [Decimal(1), [1, 2]] as [AnyHashable] {
        #expect(failure { try Archiver().encode([key: 1]) }?.kind == .unsupported)
      }
    #endif
  }

  @Test func erasedKeysAreFoundAgain() throws {
    let keys: [AnyHashable] = [1, true, 2.5, UInt8(3), UInt64.max, "a", Data([1]), Date.distantPast, UUID()]
    let table = Dictionary(uniqueKeysWithValues: zip(keys, 0...))
    let loaded = try roundTrip(table, allowing: [UUID.self])
    #expect(keys.map { loaded[$0] } == Array(keys.indices))
  }

  @Test func aTypeThatHoldsItselfWithALargerArgument() throws {
    guard case .deeper(.leaf(let numbers)) = try roundTrip(Nest.deeper(.leaf([1, 2]))) as Nest<Int> else {
      throw CancellationError()
    }
    #expect(numbers == [1, 2])
    #expect(failure { try Archiver().encode(Nest<[[[[[[[[[[Int]]]]]]]]]]>.leaf([])) }?.kind == .limit)
  }
}
