extension NSCoder {
  /// Lets the objects that `object` is about to decode refer back to it. It does nothing unless the coder is
  /// ``Unarchiver``'s.
  ///
  /// Call it in `init(coder:)`, after `super.init()` and before decoding the references that lead back.
  public func allowCycles(through object: AnyObject) {
    (self as? DecodingCoder)?.session?.cycles.allowCycles(through: object)
  }

  /// Encodes any value that ``Archiver`` accepts, such as a `Codable` struct, from a hand-written `encode(with:)`.
  ///
  /// Another coder, such as `NSKeyedArchiver`, receives the value as dictionaries and arrays. That coder traps when it
  /// is told of a failure, so this method throws instead.
  ///
  /// - Throws: An ``ArchiveError`` if the value cannot be archived. Under ``Archiver`` it also throws an earlier
  ///   failure of this coder, and the whole encode fails even if you catch the error.
  /// - Complexity: O(*n*) in the size of the value. With another coder, the value also passes through a temporary
  ///   archive.
  public func encodeValue<Value>(_ value: Value, forKey key: String) throws {
    let plan = PlanCache.plan(for: Value.self)
    guard let coder = self as? EncodingCoder else {
      encode(try ForeignCoder.objects { try plan.encode(value, to: $0) }, forKey: key)
      return
    }
    coder.put(key) { try plan.encode(value, to: $0).leaf }
    if let error = coder.error { throw error }
  }

  /// Decodes a value that ``encodeValue(_:forKey:)`` wrote, from a hand-written `init(coder:)`.
  ///
  /// - Returns: The value, or nil if the key is absent or decoding has failed. A failure is recorded as the coder's
  ///   `error`.
  /// - Complexity: O(*n*) in the size of the value. With another coder, the value also passes through a temporary
  ///   archive.
  public func decodeValue<Value>(_ type: Value.Type, forKey key: String) -> Value? {
    let plan = PlanCache.plan(forErased: type)
    if let coder = self as? DecodingCoder { return coder.read(key) { try $0.decode($1, plan: plan) as Value } }
    guard containsValue(forKey: key) else { return nil }
    do {
      let stored = decodeObject(of: ForeignCoder.classes(for: plan), forKey: key)
      let scratch = try ForeignCoder.scratchArchive(root: plan) {
        try PlanCache.plan(for: Any?.self).encode(stored, to: $0)
      }
      return try scratch.run { try scratch.decode($0, plan: plan) as Value }
    } catch {
      failWithError(error)
      return nil
    }
  }
}
