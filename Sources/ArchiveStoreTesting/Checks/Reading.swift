/// One of the methods by which a store can be asked for a key. Each must see the latest write of any handle.
struct Reading {
  let method: String
  /// Asks the store with this method, and returns whether the key has a value.
  let finds: (WatchedStore, _ key: String) throws -> Bool

  static func all(for capabilities: StoreCapabilities) -> [Reading] {
    var readings = [
      Reading(method: "read") { try $0.read($1) != nil },
      Reading(method: "contains") { try $0.contains($1) },
      Reading(method: "keys(in:)") { try $0.keys(in: KeyRange()).contains($1) },
    ]
    guard capabilities.contains(.snapshots) else { return readings }
    readings.append(Reading(method: "read of several keys") { try $0.read([$1, "absent"]).contains { $0 != nil } })
    readings.append(Reading(method: "withSnapshot") { store, key in try store.withSnapshot { try $0.contains(key) } })
    return readings
  }
}
