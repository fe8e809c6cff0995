/// A set of edits to containers that an `EncodingSession` has already written, such as restoring unknown fields.
///
/// `reader` reads a preview: a finished copy of the archive so far. Containers are identified by their object index,
/// which is the same in the preview and in the real archive.
final class Revision {
  let session: EncodingSession
  let reader: ArchiveReader
  /// The new contents of each edited container. An array has only values. A nil value marks a removed pair.
  private var contents: [Int32: (keys: [Leaf], values: [Leaf?])] = [:]

  private var classes: [[String]: Leaf] = [:]

  fileprivate init(_ session: EncodingSession, reader: ArchiveReader) {
    self.session = session
    self.reader = reader
  }

  /// The value at `position` in `holder`, as it was written before any edit.
  func value(at position: Int, of holder: ValueOutline) throws -> Node {
    try reader.element(position, of: values(of: holder))
  }

  func setValue(at position: Int, of holder: ValueOutline, to leaf: Leaf) throws {
    try change(values(of: holder).container.index) { $0.values[position] = leaf }
  }

  func removePair(at position: Int, of object: Int32) throws { try change(object) { $0.values[position] = nil } }

  /// Removes the escaping `$` from a key, so that an unkeyed `NSCoder` call, which reads `$0`, `$1` and so on, finds
  /// the key.
  func unescapeKey(at position: Int, of object: Int32) throws {
    let key = StoredNames.unescaped(try reader.key(position, of: reader.inlineNode(Int(object))))
    try change(object) { $0.keys[position] = session.plist.string(key) }
  }

  /// Changes an object's class to `names`, the class and its superclasses. Returns whether anything changed.
  @discardableResult
  func setClass(of object: Int32, to names: [String]) throws -> Bool {
    guard case let node = try reader.inlineNode(Int(object)), try reader.classUID(of: node) != nil,
      try reader.classNames(of: node) != names
    else { return false }
    let description = try classes[names] ?? session.describeClass(names)
    classes[names] = description
    try change(object) { contents in
      if let position = contents.keys.firstIndex(of: HeaderLeaf.classKey) {
        contents.values[position] = description
      }
    }
    return true
  }

  /// Adds the unknown fields to a written object or dictionary, except the fields whose keys it already has.
  func add(_ unknown: UnknownFields, to record: ValueOutline) throws {
    let entries = try reader.fields(of: reader.inlineNode(Int(record.index)))
    let present = try Set(
      (0..<entries.keys.count).map { try reader.element($0, of: entries.keys) }.filter(\.isString).map(reader.string))
    for (key, value) in unknown.fields where !present.contains(key) && !present.contains(StoredNames.escaped(key)) {
      if entries.keys.container.kind == .dictionary {
        let keyLeaf = session.plist.string(unknown.unkeyed.contains(key) ? key : StoredNames.escaped(key))
        let leaf = try session.copy(value, from: unknown.source)
        try change(record.index) {
          $0.keys.append(keyLeaf)
          $0.values.append(leaf)
        }
      } else {
        let keyLeaf = try session.string(key).leaf
        let leaf = try session.reference(to: value, in: unknown.source).leaf
        try change(entries.keys.container.index) { $0.values.append(keyLeaf) }
        try change(entries.values.container.index) { $0.values.append(leaf) }
      }
    }
  }

  fileprivate func apply() {
    let replaced = contents.map { index, contents in
      let keys = zip(contents.keys, contents.values).filter { $1 != nil }.map(\.0)
      return (Leaf(index), keys + contents.values.compactMap(\.self))
    }
    guard !replaced.isEmpty else { return }
    session.plist.replaceContents(of: Dictionary(uniqueKeysWithValues: replaced))
  }

  private func values(of holder: ValueOutline) throws -> Elements {
    let node = try reader.inlineNode(Int(holder.index))
    return try holder.isList ? reader.elements(of: node) : reader.fields(of: node).values
  }

  private func change(_ container: Int32, _ edit: (inout (keys: [Leaf], values: [Leaf?])) -> Void) throws {
    if contents[container] == nil {
      let object = try reader.plist.object(Int(container))
      let keyCount = object.kind == .dictionary ? object.count : 0
      let references = try (0..<keyCount + object.count).map { Leaf(try reader.plist.reference(in: object, at: $0)) }
      contents[container] = (Array(references[..<keyCount]), Array(references[keyCount...]))
    }
    edit(&contents[container, default: ([], [])])
  }
}

extension EncodingSession {
  /// Calls `body` with a `Revision` of all that has been written, and then applies its edits. This copies the archive.
  func revising(root: Reference, _ body: (Revision) throws -> Void) throws {
    var copy = plist.duplicate()
    stack.truncate(to: 0)
    put(HeaderLeaf.root, root.leaf)
    let preview = try closeArchive(in: &copy, limits: ArchiveLimits(maxSize: .max), hasOwnForms: hasOwnForms)
    try ByteView.lending(preview) { bytes in
      let reader = try ArchiveReader(bytes, limits: ArchiveLimits(maxSize: .max, maxExpansion: .max))
      reader.allowAnyBytes()
      let revision = Revision(self, reader: reader)
      try body(revision)
      revision.apply()
    }
  }
}
