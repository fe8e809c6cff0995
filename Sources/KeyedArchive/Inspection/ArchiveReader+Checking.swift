extension ArchiveReader {
  /// Throws unless the data is a valid property list and, if it is a keyed archive, every reference and class in it is
  /// valid. Returns whether it is a keyed archive. A binary plist is checked in place, without a copy.
  static func check(_ data: Data, limits: ArchiveLimits) throws -> Bool {
    // Long strings are truncated to save memory. A class name that was too long is still too long at 64 KiB.
    try ByteView.lending(BinaryPlist.data(ofDocument: data, limits: limits, longestLeaf: 1 << 16)) { bytes in
      let reader = try ArchiveReader(bytes, limits: limits)
      try reader.check()
      return reader.isKeyed
    }
  }

  func check() throws {
    // If this plist was converted from text, the text was within the size limit, but the binary form can be larger.
    var limits = limits
    limits.maxSize = max(limits.maxSize, plist.bytes.count)
    let highestUID = try plist.check(limits: limits)
    guard isKeyed else { return }
    var soundClass: Int?
    for uid in 0..<objectCount {
      do {
        guard let classUID = try classUID(of: entry(uid)), classUID != soundClass else { continue }
        guard try entry(classUID).object.count <= 16 else {
          throw ArchiveError.malformed("its description is too large")
        }
        _ = try classNameNode(classUID)
        soundClass = classUID
      } catch let error as ArchiveError where error.kind == .corrupt {
        throw ArchiveError.malformed("object \(uid) has no valid class: \(error.message)")
      }
    }
    guard let highestUID, highestUID >= objectCount else { return }
    try checkReferences(in: rootNode(key: nil), named: "$top")
    for uid in 0..<objectCount { try checkReferences(in: entry(uid), named: "object \(uid)") }
  }

  private func checkReferences(in owner: Node, named name: @autoclosure () -> String) throws {
    let fieldCount = owner.kind == .dictionary ? owner.object.count : 0
    var place = ""
    var dangling: Int?
    for pair in 0..<fieldCount where dangling == nil {
      dangling = try danglingUID(in: plist.object(valueIndex(pair, of: owner)))
      if dangling != nil, let key = try plist.leaf(plist.object(plist.reference(in: owner.object, at: pair)))?.string {
        place = ", under \"\(key.prefix(60))\","
      }
    }
    guard let uid = try dangling ?? danglingUID(in: owner.object) else { return }
    throw ArchiveError.malformed("\(name())\(place) has the UID \(uid), which refers to no object")
  }

  private func danglingUID(in start: BinaryPlist.Object) throws -> Int? {
    var path: [(container: BinaryPlist.Object, remaining: Int)] = []
    var object = start
    while true {
      if object.kind == .uid, case let uid = try plist.uid(object), uid >= objectCount { return uid }
      if object.kind == .array || object.kind == .set { path.append((object, object.count)) }
      if object.kind == .dictionary { path.append((object, 2 * object.count)) }
      while path.last?.remaining == 0 { path.removeLast() }
      guard let (container, remaining) = path.last else { return nil }
      path[path.count - 1].remaining -= 1
      object = try plist.object(plist.reference(in: container, at: remaining - 1))
    }
  }
}
