/// A reference to an object that is known to outlive it, used without counting. Counting would double a field's cost.
struct Borrowed<Object: AnyObject> {
  private let reference: Unmanaged<Object>

  init(_ object: Object) { reference = .passUnretained(object) }

  init(unmanaged reference: Unmanaged<Object>) { self.reference = reference }

  var object: Object { reference.takeUnretainedValue() }

  @inline(__always)
  func use<Result>(_ body: (Object) throws -> Result) rethrows -> Result {
    try reference._withUnsafeGuaranteedRef(body)
  }
}

extension Borrowed<AnyPlan> {
  /// Lends the plan with its value type. It declines another type, which the fast path can meet: Swift opens an
  /// existential that is passed to a generic function. The plan that the cache has for `Value` is never declined.
  @inline(__always)
  func use<Value, Result>(as _: Value.Type, _ body: (Plan<Value>) throws -> Result) throws -> Result {
    guard use({ $0.type }) == Value.self else { throw FastPath.Declined() }
    return try Unmanaged<Plan<Value>>.fromOpaque(reference.toOpaque())._withUnsafeGuaranteedRef(body)
  }
}

/// The same for a value on the stack.
struct BorrowedValue<Value: ~Copyable> {
  private let pointer: UnsafePointer<Value>

  @inline(__always)
  static func lending<Result>(_ value: borrowing Value, to body: (Self) throws -> Result) rethrows -> Result {
    try withUnsafePointer(to: value) { try body(Self(pointer: $0)) }
  }

  var value: Value { unsafeAddress { pointer } }
}

extension ByteView {
  /// As `lending`, for generic code. There `Data`'s own method would be called unspecialised, at a tenth of a small decode.
  @inline(__always)
  static func lendingGenerically<Result>(_ data: Data, to body: (ByteView) throws -> Result) rethrows -> Result {
    try withUnsafeTemporaryAllocation(of: Result.self, capacity: 1) { result in
      try lending(data) { result.initializeElement(at: 0, to: try body($0)) }
      return result.moveElement(from: 0)
    }
  }
}

/// A value as the type that the caller has just found it to have. The optimiser removes both the test and the call.
@inlinable @inline(__always)
func same<Value, Known>(_ value: Value, as type: Known.Type = Known.self) -> Known {
  precondition(Value.self == Known.self)
  return unsafeBitCast(value, to: Known.self)
}

extension Array {
  /// Lends the elements where they are. A loop would copy each, and so count each reference in it up and down.
  @inline(__always)
  func forEachBorrowed(_ body: (Element) throws -> Void) rethrows {
    try withUnsafeBufferPointer { elements in
      guard let first = elements.baseAddress else { return }
      for index in 0..<elements.count { try lend(first + index, to: body) }
    }
  }
}

/// The compiler copies what it passes from a pointer, unless it has to assume that the type cannot be copied.
@inline(__always)
private func lend<Value: ~Copyable>(
  _ pointer: UnsafePointer<Value>, to body: (borrowing Value) throws -> Void
) rethrows {
  try body(pointer.pointee)
}
