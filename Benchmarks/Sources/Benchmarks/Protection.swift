import ArchiveKit
import References

extension Workload {
  func measureProtection() throws {
    Table.start("Protection")
    let archives = try Archives(url: "encrypted+memory:", backends: [.memory, .encrypted(keys: [EncryptionKey()])])
    for size in [400, 2_000_000] {
      let plain = [UInt8](repeating: 7, count: size)
      let name = Table.size(Double(size))
      let value = Data(plain)
      var sealed = [UInt8](repeating: 0, count: size + 52)
      let writes = try race({ try archives.saveData(value, forKey: "v") }, { ref_seal("v", plain, size, &sealed) })
      Table.cost("Encrypt \(name) into the memory store", writes[0], over: "libcrypto", writes[1], atMost: 1.3)
      let reads = try race(
        { check(try archives.loadData(forKey: "v")?.count == size) },
        { check(ref_open("v", sealed, size + 52) == size) })
      Table.cost("Decrypt \(name)", reads[0], over: "libcrypto", reads[1], atMost: 1.3)
    }
    let next = keys(100_000)
    let plain = try open("lmdb:\(folder)/unchecked", keys: 100_000)
    let checked = try open("checked+lmdb:\(folder)/checked", keys: 100_000)
    let metered = try Archives(url: "lmdb:\(folder)/unchecked")
    metered.onOperation { check($0.succeeded) }
    let loads = try race(
      { check(try plain.load(Contact.self, forKey: next()) != nil) },
      { check(try checked.load(Contact.self, forKey: next()) != nil) },
      { check(try metered.load(Contact.self, forKey: next()) != nil) }, seconds: 4)
    Table.cost("Load from `checked+lmdb:`", loads[1], over: "plain", loads[0], atMost: 1.1)
    Table.cost("Load with a metrics handler", loads[2], over: "none", loads[0])
    try measureChecksum(beside: plain)
  }

  /// Measures what checksums cost. `summed` must hold 100,000 contacts that were stored with checksums.
  private func measureChecksum(beside summed: Archives) throws {
    let next = keys(100_000)
    let bare = try Archives(url: "lmdb:\(folder)/bare-archives")
    let archive = try Archiver().encode(contact)
    try bare.batch { for number in 0..<100_000 { $0.saveData(archive, forKey: Self.key(number)) } }
    let loads = try race(
      { check(try summed.load(Contact.self, forKey: next()) != nil) },
      { check(try bare.load(Contact.self, forKey: next()) != nil) }, seconds: 4)
    Table.cost("Load a contact from LMDB, with its checksum", loads[0], over: "without", loads[1], atMost: 1.1)
    let contacts = (0..<11_500).map { Contact(PlainContact(number: $0)) }
    try measureChecksum(saving: contacts, named: "contacts")
    try measureChecksum(saving: Data(repeating: 7, count: 2_000_000), named: "bytes")
  }

  private func measureChecksum(saving value: some Any, named name: String) throws {
    let archives = try Archives(url: "lmdb:\(folder)/large-\(name)")
    let size = Table.size(Double(try Archiver().encode(value).count))
    let saves = try race(
      { try archives.save(value, forKey: "v") },
      { try archives.saveData(Archiver().encode(value), forKey: "v") }, seconds: 4)
    Table.cost("Save \(size) of \(name) to LMDB, with a checksum", saves[0], over: "without", saves[1], atMost: 1.1)
  }
}
