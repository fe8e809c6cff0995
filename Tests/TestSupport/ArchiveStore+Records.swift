private struct Catalog: Decodable { let lastIndexID: Int }

extension ArchiveStore {
  /// The names of the reserved records, without their first character.
  package func recordNames() throws -> [String] {
    try withSnapshot { try $0.keys(in: KeyScan(prefix: ReservedKey.prefix)) }.map { $0.droppingBytes(1) }
  }

  /// How many indexes the store has had.
  package func indexBuildCount() throws -> Int? {
    try read(ReservedKey.prefix + "catalog").map { try JSONDecoder().decode(Catalog.self, from: $0.data) }?
      .lastIndexID
  }

  /// Replaces the reserved records whose names start so, behind the engine's back.
  package func replaceRecords(_ start: String, with data: Data?) throws {
    let names = try recordNames().filter { $0.hasPrefix(start) }
    guard !names.isEmpty else { throw Child.Failure(description: "no record starts with \(start)") }
    try apply(StoreBatch(changes: names.map { .init(key: ReservedKey.prefix + $0, data: data) }))
  }
}
