/// A store or a layer as the first release had them. With `padding`, the stored values are larger.
package struct ThreeMethods: ArchiveStore {
  let base: any ArchiveStore
  let padding: Int

  package init(base: any ArchiveStore, padding: Int = 0) {
    self.base = base
    self.padding = padding
  }

  package func read(_ key: String) throws -> StoredValue? {
    try base.read(key).map { StoredValue($0.data.dropLast(padding), revision: $0.revision) }
  }

  package func keys(in range: KeyRange) throws -> [String] { try base.keys(in: range) }

  package func apply(_ batch: StoreBatch) throws {
    let changes = batch.changes.map { StoreBatch.Change(key: $0.key, data: $0.data.map { $0 + Data(count: padding) }) }
    try base.apply(StoreBatch(changes: changes, conditions: batch.conditions))
  }
}

private struct Reversed: ValueTransform {
  func encode(_ data: Data, forKey key: String) -> Data { Data(data.reversed()) }
  func decode(_ data: Data, forKey key: String) -> Data { Data(data.reversed()) }
}

extension Backend {
  package static let padded = Backend(layer: "padded", summary: "") { base, _ in ThreeMethods(base: base, padding: 8) }
  package static let through = Backend(layer: "through", summary: "") { base, _ in ThreeMethods(base: base) }
  package static let reversed = Backend(transform: "reversed", summary: "") { _ in Reversed() }
}

extension BackendRegistry {
  package static var withPlugins: BackendRegistry {
    standard.adding(.padded).adding(.through).adding(.reversed).adding(.log)
  }
}
