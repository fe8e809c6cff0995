import ArchiveKit

/// A contact, which the benchmarks model in three ways: with `Codable`, `@Archivable` and `NSSecureCoding`.
protocol ContactModel {
  init(_ plain: PlainContact)
  var plain: PlainContact { get }
}

struct PlainContact: Codable, Equatable, ContactModel {
  var name: String
  var phone: String
  var age: Int
  var isFavorite: Bool
  var tags: [String]

  var plain: PlainContact { self }
}

extension PlainContact {
  init(_ plain: PlainContact) { self = plain }

  init(number: Int) {
    self.init(
      name: "Person number \(number)", phone: "555-\(number)", age: 18 + number % 70,
      isFavorite: number.isMultiple(of: 3),
      tags: ["tag\(number % 20)", "tag\((number * 7 + 3) % 20)"])
  }
}

@Archivable final class Contact: ContactModel {
  var name = ""
  var phone = ""
  var age = 0
  var isFavorite = false
  var tags: [String] = []

  init(_ plain: PlainContact) {
    name = plain.name
    phone = plain.phone
    age = plain.age
    isFavorite = plain.isFavorite
    tags = plain.tags
  }

  var plain: PlainContact { PlainContact(name: name, phone: phone, age: age, isFavorite: isFavorite, tags: tags) }
}

final class CodingContact: NSObject, NSSecureCoding, ContactModel {
  static var supportsSecureCoding: Bool { true }
  let plain: PlainContact

  init(_ plain: PlainContact) { self.plain = plain }

  init?(coder: NSCoder) {
    guard let name = coder.decodeObject(of: NSString.self, forKey: "name") as String?,
      let phone = coder.decodeObject(of: NSString.self, forKey: "phone") as String?,
      let tags = coder.decodeObject(of: [NSArray.self, NSString.self], forKey: "tags") as? [String]
    else { return nil }
    plain = PlainContact(
      name: name, phone: phone, age: coder.decodeInteger(forKey: "age"),
      isFavorite: coder.decodeBool(forKey: "isFavorite"), tags: tags)
  }

  func encode(with coder: NSCoder) {
    coder.encode(plain.name, forKey: "name")
    coder.encode(plain.phone, forKey: "phone")
    coder.encode(plain.age, forKey: "age")
    coder.encode(plain.isFavorite, forKey: "isFavorite")
    coder.encode(plain.tags, forKey: "tags")
  }
}

/// A record with one of each kind of value that records usually hold.
@Archivable struct Invoice: Codable, Equatable {
  enum Status: String, Codable { case open, paid }
  @Archivable enum Payment: Codable, Equatable {
    case cash
    case card(lastDigits: Int)
  }
  @Archivable struct Line: Codable, Equatable {
    var product = "A-1042"
    var quantity: Int32 = 2
    var price = 14.5
  }

  let id: UUID
  var issued = Date(timeIntervalSinceReferenceDate: 800_000_000)
  var cancelled: Date?
  var note: String? = "Leave it at the back door"
  var status = Status.paid
  var payment = Payment.card(lastDigits: 4242)
  var lines = [Line(), Line(product: "B-7", quantity: 1, price: 3)]
  var signature = Data(0..<32)
}
