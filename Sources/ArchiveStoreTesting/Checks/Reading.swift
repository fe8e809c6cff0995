/// One way in which a store can be asked for a key. A backend has to bring itself up to date in each of them.
struct Reading {
  let method: String
  /// Whether the key has a value.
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
