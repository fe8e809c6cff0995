extension BackendRegistry {
  /// The standard backends, and `given:` for a store that a test already has.
  package static func standard(given store: any ArchiveStore) -> BackendRegistry {
    standard.adding(Backend(scheme: "given", summary: "") { _ in store })
  }
}
