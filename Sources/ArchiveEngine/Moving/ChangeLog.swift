import StoreSupport

/// The `Maintainer` that logs which users' keys and reserved records each commit changes while the store is being
/// moved.
///
/// Each change-log entry is a reserved record with a unique name. So writers never conflict over the log, and the
/// `Mover` can remove exactly the entries that it has processed. Names in the code call an entry a "note", which has
/// nothing to do with `Change.notes`.
struct ChangeLog: Maintainer {
  /// The oldest change-log entries in one snapshot: the names of their reserved records, and the keys that they list.
  struct Page {
    var names: [String] = []
    var keys = Set<String>()
    /// Whether an entry is damaged, so that its keys are unknown.
    var hasDamage = false
    /// Whether the log had no other entries.
    var isLast = false
  }

  static let family = RecordFamily(prefix: MoveState.recordPrefix + ":")

  /// The most keys in one change-log entry. A larger commit writes several entries, so that the `Mover` can process
  /// that commit in steps.
  private static var maxKeysInNote: Int { 200 }

  let environment: any Environment

  func complete(_ changes: inout [StoreBatch.Change], in draft: Draft) {
    addNotes(to: &changes, during: draft.catalog.move)
  }

  func addNotes(to changes: inout [StoreBatch.Change], during move: MoveState?) {
    guard move?.phase == .noting else { return }
    let keys = changes.map(\.key)
    for start in stride(from: 0, to: keys.count, by: Self.maxKeysInNote) {
      var writer = RecordWriter()
      for key in keys[start...].prefix(Self.maxKeysInNote) { ByteView.lending(key) { writer.append(bytes: $0) } }
      changes.append(StoreBatch.Change(key: newName(), data: writer.finish()))
    }
  }

  func recover(_ catalog: inout Catalog, from state: any StoreSnapshot) throws {
    catalog.move = try MoveState(copyIn: state)
  }

  /// Reads the oldest change-log entries, until it has `count` entries or they list at least `count` keys.
  static func page(ofAtMost count: Int, in state: any StoreSnapshot) throws -> Page {
    var page = Page()
    var cursor = Cursor(family.all)
    while let notes = try cursor.nextScanned(in: state, atMost: 2000) {
      for note in notes {
        guard page.names.count < count, page.keys.count < count else { return page }
        try note.checkEncryptionKeyIsKnown()
        page.names.append(note.key)
        let keys = note.soundValue.flatMap { Self.keys(in: $0.data) }
        page.keys.formUnion(keys ?? [])
        if keys == nil { page.hasDamage = true }
      }
    }
    page.isLast = true
    return page
  }

  static func removals(of names: [String]) -> [StoreBatch.Change] {
    names.map { StoreBatch.Change(key: $0, data: nil) }
  }

  /// Removes change-log entries in short commits, since each commit blocks the store's writers.
  static func clear(_ names: [String], in storage: Storage) throws {
    for start in stride(from: 0, to: names.count, by: 500) {
      try storage.store.apply(StoreBatch(changes: removals(of: Array(names[start...].prefix(500)))))
    }
  }

  private static func keys(in note: Data) -> [String]? {
    RecordReader.read(note) { reader in
      var keys: [String] = []
      while !reader.isAtEnd {
        guard let key = reader.bytes()?.string else { return nil }
        keys.append(key)
      }
      return keys
    }
  }

  /// Returns a unique name from the time and 64 random bits. The time comes first only to keep new entries adjacent, so
  /// that a backend writes fewer pages.
  private func newName() -> String {
    let microseconds = Int64(max(0, min(environment.date.timeIntervalSince1970, 4e9)) * 1e6)
    let bytes = ByteWriter.bytes(ofAtMost: 16) { bytes in
      bytes.append(bigEndian: microseconds)
      bytes.append(bigEndian: environment.randomBits())
    }
    let name = ByteWriter.text(ofAtMost: SortableText.length(forBytes: 16)) { name in
      bytes.lending { SortableText.append($0, to: &name) }
    }
    return Self.family[name]
  }
}
