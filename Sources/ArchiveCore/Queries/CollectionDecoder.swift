/// Decodes a collection's values on behalf of the engine, which knows no model types.
final class CollectionDecoder<Value>: Sendable {
  let collection: ArchiveCollection<Value>
  /// The type of the box for decoded models. It is cached, since looking up the generic type's metadata for each value
  /// is slow.
  private let boxType = Decoded<Value>.self

  init(_ collection: ArchiveCollection<Value>) { self.collection = collection }

  var forEngine: ModelDecoder {
    ModelDecoder { [self] data, key in
      boxType.init(try collection.archives.decode(collection.type, from: data, forKey: key))
    } run: {
      try Caller.run($0)
    }
  }

  /// Decodes sample values to find the versions of types that the model holds but does not declare, such as those
  /// inside a `Codable` part. An index has to be rebuilt when such a version changes.
  func undeclaredVersions(of model: ModelVersions, in items: [Cursor.Item]) -> [String: Int] {
    model.undeclared(with: collection.archives.unarchiver) { unarchiver in
      var noting = collection.archives
      noting.unarchiver = unarchiver
      for item in items {
        guard let data = item.soundValue?.data else { continue }
        // Ignore errors. Even a value that fails to decode, such as one from a later build, has revealed its types by
        // then, and queries report the failure.
        _ = try? noting.decode(collection.type, from: data, forKey: item.key) as Value
      }
    }
  }
}

/// A box that carries a decoded model through the engine as an `AnyObject`.
final class Decoded<Value> {
  let value: Value

  init(_ value: consuming Value) { self.value = value }

  /// Returns the value in `model`, or nil if `model` is not a box of this type.
  static func value(in model: AnyObject?) -> Value? { (model as? Decoded)?.value }

  /// Adapts an index's closure to take a boxed model.
  static func opening(_ values: @escaping @Sendable (Value) -> IndexKeys) -> IndexSource.FindValues {
    opening(values, boxedIn: Decoded.self)
  }

  /// Implements `opening(_:)`. Taking the box's type as a generic parameter avoids looking up its metadata again for
  /// each model.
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
