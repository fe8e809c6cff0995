/// Decodes a collection's values for the engine.
final class CollectionDecoder<Value>: Sendable {
  let collection: ArchiveCollection<Value>
  /// Kept, since finding it anew for each value is slow.
  private let boxType = Decoded<Value>.self

  init(_ collection: ArchiveCollection<Value>) { self.collection = collection }

  var forEngine: ModelDecoder {
    ModelDecoder { [self] data, key in
      boxType.init(try collection.archives.decode(collection.type, from: data, forKey: key))
    } run: {
      try Caller.run($0)
    }
  }

  func undeclaredVersions(of model: ModelVersions, in items: [Cursor.Item]) -> [String: Int] {
    model.undeclared(with: collection.archives.unarchiver) { unarchiver in
      var noting = collection.archives
      noting.unarchiver = unarchiver
      for item in items {
        guard let data = item.soundValue?.data else { continue }
        // A value that fails, as one from a later build does, has shown its types all the same. Queries report it.
        _ = try? noting.decode(collection.type, from: data, forKey: item.key) as Value
      }
    }
  }
}

/// Carries a model through the engine, which knows no types.
final class Decoded<Value> {
  let value: Value

  init(_ value: consuming Value) { self.value = value }

  /// Nil unless `model` is a box of this type.
  static func value(in model: AnyObject?) -> Value? { (model as? Decoded)?.value }

  /// An index's closure, for boxed models.
  static func opening(_ values: @escaping @Sendable (Value) -> IndexKeys) -> IndexSource.FindValues {
    opening(values, boxedIn: Decoded.self)
  }

  /// With the box's type as a parameter, it is not looked up again for each model.
  @inline(never)
  private static func opening<Box: Decoded<Value>>(
    _ values: @escaping @Sendable (Value) -> IndexKeys, boxedIn _: Box.Type
  )
    -> IndexSource.FindValues
  {
    { model in
      guard let box = model as? Box else { return [] }
      return values(box.value)
    }
  }
}
