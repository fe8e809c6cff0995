extension BinaryPlist {
  /// Validates the whole plist without building a tree, and returns the highest UID in it, or nil if it has none.
  ///
  /// It throws for the same data as `BinaryTreeReader`, but keeps only the path to the current value in memory. A
  /// shared value is visited once for each reference to it, and `limits` bounds that work.
  @discardableResult
  package func check(limits: ArchiveLimits) throws -> Int? {
    var path = Buffer<(container: Object, next: Int)>()
    var remainingValues = limits.valueBudget(forSize: bytes.count)
    var remainingBytes = limits.usableSize
    var highestUID = -1

    func visit(_ object: Object, isKey: Bool) throws {
      remainingValues -= 1
      guard remainingValues >= 0 else { throw limits.expansionError }
      switch object.kind {
      case .null, .bool, .real, .date: break
      case .integer: _ = try integer(object)
      case .uid: highestUID = max(highestUID, try uid(object))
      case .data, .asciiString, .utf16String:
        if object.count >= 32 { remainingBytes -= object.count }
        guard remainingBytes >= 0 else { throw limits.sizeError }
        if object.kind == .asciiString, !contents(object).isASCII { _ = try string(object) }
      case .array, .set, .dictionary:
        guard !isKey else { throw Self.damage("a dictionary key is a container", at: Int(object.start)) }
        guard path.count < limits.maxDepth else { throw nestingError(at: object) }
        path.append((object, 0))
      }
    }

    func nestingError(at object: Object) -> any Error {
      let isCycle = Set((0..<path.count).map { path[$0].container.index } + [object.index]).count <= path.count
      return isCycle
        ? Self.damage("a container contains itself", at: Int(object.start))
        : limits.depthError(at: "at byte \(object.start)")
    }

    try visit(object(topIndex), isKey: false)
    while path.count > 0 {
      let (container, next) = path[path.count - 1]
      let keyCount = container.kind == .dictionary ? container.count : 0
      guard next < keyCount + container.count else {
        path.truncate(to: path.count - 1)
        continue
      }
      path[path.count - 1].next += 1
      try visit(object(reference(in: container, at: next)), isKey: next < keyCount)
    }
    return highestUID < 0 ? nil : highestUID
  }
}
