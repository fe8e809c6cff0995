extension NSCoder {
  /// Lets the objects that `object` is about to decode refer back to it. With other coders it does nothing.
  ///
  /// Call it in `init(coder:)`, after `super.init()` and before decoding the references that lead back.
  public func allowCycles(through object: AnyObject) {
    (self as? DecodingCoder)?.session?.cycles.allowCycles(through: object)
  }

  /// Encodes any value that ``Archiver`` takes, such as a `Codable` struct, from a hand-written `encode(with:)`.
  ///
  /// Foundation's archiver gets it as dictionaries and arrays. Its coder traps on a failure, so this one throws.
  public func encodeValue<Value>(_ value: Value, forKey key: String) throws {
    let plan = PlanCache.plan(for: Value.self)
    guard let coder = self as? EncodingCoder else {
      return encode(try ForeignCoder.objects { try plan.encode(value, to: $0) }, forKey: key)
    }
    coder.put(key) { try plan.encode(value, to: $0).leaf }
    if let error = coder.error { throw error }
  }

  /// Decodes what ``encodeValue(_:forKey:)`` wrote. Nil if the key is absent, or if the decode has failed.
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
