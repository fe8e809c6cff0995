extension ArchiveReader {
  /// Returns the keys of a stored object that only repeat a renamed property's value, and their `AK.former.` markers.
  ///
  /// A renamed property is written under its current key and its former ones. A build that knows one of these keys must
  /// not keep the others as unknown fields. Those fields would go on holding the old value, and a build that reads them
  /// would miss any edit.
  func repeatedKeys(among slots: [String: Slot], isKnown: (String) -> Bool) throws -> Set<String> {
    var formerKeys: [String: [String]] = [:]
    for case (let key, .stored(let index)) in slots where key.hasPrefix(StoredNames.formerKeyPrefix) {
      let current = try hashing { try string(node(Int(index))) }
      formerKeys[current, default: []].append(String(key.dropFirst(StoredNames.formerKeyPrefix.count)))
    }
    var repeated: Set<String> = []
    for (current, formers) in formerKeys {
      let names = ([current] + formers.sorted()).filter { slots[$0] != nil }
      guard let kept = names.first(where: isKnown) else { continue }
      repeated.formUnion(names.filter { $0 != kept })
      repeated.formUnion(formers.map { StoredNames.formerKeyPrefix + $0 })
    }
    return repeated
  }
}
