import ArchiveKit
import References

extension Workload {
  func measureProtection() throws {
    Table.start("Protection")
    let archives = try Archives(url: "encrypted+memory:", backends: [.memory, .encrypted(keys: [EncryptionKey()])])
    for size in [400, 2_000_000] {
      let (plain, name) = ([UInt8](repeating: 7, count: size), Table.size(Double(size)))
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
    let (plain, checked) = try (
      open("lmdb:\(folder)/unchecked", keys: 100_000), open("checked+lmdb:\(folder)/checked", keys: 100_000)
    )
    let metered = try Archives(url: "lmdb:\(folder)/unchecked")
    metered.onOperation { check($0.succeeded) }
    let loads = try race(
      { check(try plain.load(Contact.self, forKey: next()) != nil) },
      { check(try checked.load(Contact.self, forKey: next()) != nil) },
      { check(try metered.load(Contact.self, forKey: next()) != nil) }, seconds: 4)
    Table.cost("Load from `checked+lmdb:`", loads[1], over: "plain", loads[0], atMost: 1.1)
    Table.cost("Load with a metrics handler", loads[2], over: "none", loads[0])
  }
}
