/// Decodes a collection's values for the engine, and takes them out of their boxes again.
final class CollectionDecoder<Value>: ModelDecoder {
  private let archives: Archives
  private let type: Value.Type
  /// Kept, since finding it anew for each value is slow.
  private let boxType = Decoded<Value>.self

  init(_ collection: ArchiveCollection<Value>) {
    archives = collection.archives
    type = collection.type
  }

  func model(from data: Data, forKey key: String) throws -> AnyObject {
    boxType.init(try archives.decode(type, from: data, forKey: key))
  }

  func run(_ work: @escaping () -> Void) throws { try Caller.run(work) }

  /// Nil unless `model` is a box from a decoder of this type.
  @inline(__always)
  func withValue<Result>(of model: AnyObject?, _ body: (Value) throws -> Result) rethrows -> Result? {
    guard let box = unbox(model, as: boxType) else { return nil }
    return try body(box.value)
  }

  /// With the box's type as a parameter, it is not looked up again for each value.
  @inline(never)
  private func unbox<Box: AnyObject>(_ model: AnyObject?, as _: Box.Type) -> Box? {
    guard let model else { return nil }
    return model as? Box
  }

  func undeclaredVersions(of model: ModelVersions, in items: [Cursor.Item]) -> [String: Int] {
    model.undeclared(with: archives.unarchiver) { unarchiver in
      var noting = archives
      noting.unarchiver = unarchiver
      for item in items {
        guard let data = item.soundValue?.data else { continue }
        // A value that fails, as one from a later build does, has shown its types all the same. Queries report it.
        _ = try? noting.decode(type, from: data, forKey: item.key) as Value
      }
    }
  }
}

/// Carries a model through the engine, which knows no types.
private final class Decoded<Value> {
  let value: Value

  init(_ value: consuming Value) { self.value = value }
}
