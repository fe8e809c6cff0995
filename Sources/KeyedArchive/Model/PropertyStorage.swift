/// Direct access to the memory of a class's stored property, to set it as an initialiser does: without running
/// observers.
///
/// The language has no way to do that once the object exists. So this asks the runtime for the property's offset, with
/// the functions behind `Mirror`, which are part of Swift's stable ABI. `ObserverTests` checks these assumptions.
struct PropertyStorage {
  private let type: Any.Type
  private let offset: Int
  private let isWeak: Bool

  /// Locates a property. Returns nil for a constant, an unowned or wrapped property, or a build without reflection
  /// metadata.
  init?(of field: _ArchiveField, in owner: Any.Type) {
    guard field.assign != nil, field.hold != .unowned else { return nil }
    // A class's own properties come after those that it inherits.
    let inheritedCount = (owner as? AnyClass).flatMap(_getSuperclass).map { propertyCount(of: $0) } ?? 0
    let own = (inheritedCount..<propertyCount(of: owner)).map { index in
      var traits = PropertyTraits()
      let type = propertyType(in: owner, index, &traits)
      defer { traits.free?(traits.name) }
      let name = traits.name.map { String(cString: $0).asInSource }
      return (index: index, name: name, type: type, isStrong: traits.isStrong)
    }
    // `@Observable` stores the value under the name with a leading underscore, so try that name second.
    let name = field.declaration.name
    guard let stored = own.first(where: { $0.name == name }) ?? own.first(where: { $0.name == "_" + name }),
      stored.type == field.type
    else { return nil }
    type = stored.type
    offset = propertyOffset(in: owner, stored.index)
    isWeak = !stored.isStrong
  }

  /// Returns the property's value, or nil if the property is weak.
  func read(from object: AnyObject) -> Any? {
    func load<Value>(_: Value.Type) -> Any { address(in: object).load(as: Value.self) }
    return isWeak ? nil : .some(_openExistential(type, do: load))
  }

  /// Sets the property and returns true. Returns false, and changes nothing, if `value` is of another type.
  func write(_ value: Any, to object: AnyObject) -> Bool {
    func store<Value>(_: Value.Type) -> Bool {
      guard let value = value as? Value else { return false }
      let place = address(in: object)
      guard isWeak else {
        place.assumingMemoryBound(to: Value.self).pointee = value
        return true
      }
      // Store the object as a weak reference. If the type is a protocol, copy the witness tables that follow the
      // reference.
      withUnsafeBytes(of: value) { bytes in
        let size = MemoryLayout<AnyObject?>.size
        place.assumingMemoryBound(to: WeakObject.self).pointee.object = bytes.load(as: AnyObject?.self)
        UnsafeMutableRawBufferPointer(start: place + size, count: bytes.count - size).copyBytes(from: bytes[size...])
      }
      return true
    }
    return _openExistential(type, do: store)
  }

  private func address(in object: AnyObject) -> UnsafeMutableRawPointer {
    Unmanaged.passUnretained(object).toOpaque() + offset
  }
}

extension String {
  /// A name from the runtime, converted to the spelling that the macro sees. For a name that needs backticks, the
  /// runtime includes the backticks and has no-break spaces in place of spaces.
  var asInSource: String { filter { $0 != "`" }.replacing("\u{A0}", with: " ") }
}

/// What the runtime reports about a property. The layout must match the runtime's `_FieldReflectionMetadata`.
private struct PropertyTraits {
  var name: UnsafePointer<CChar>?
  var free: (@convention(c) (UnsafePointer<CChar>?) -> Void)?
  var isStrong = false
  var isVariable = false
}

@_silgen_name("swift_reflectionMirror_recursiveCount")
private func propertyCount(of type: Any.Type) -> Int

@_silgen_name("swift_reflectionMirror_recursiveChildMetadata")
private func propertyType(in type: Any.Type, _ index: Int, _ traits: UnsafeMutablePointer<PropertyTraits>) -> Any.Type

@_silgen_name("swift_reflectionMirror_recursiveChildOffset")
private func propertyOffset(in type: Any.Type, _ index: Int) -> Int
