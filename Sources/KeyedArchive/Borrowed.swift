/// An unretained reference to an object that is known to outlive the reference.
///
/// It avoids retain and release calls, which would double the cost of coding a field.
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
  /// Calls `body` with the plan as a `Plan<Value>`, or throws `FastPath.Declined` if the plan is for another type.
  ///
  /// The types can differ on the fast path, because Swift opens an existential that is passed to a generic function, so
  /// `Value` need not be a field's declared type. They never differ for the plan that `PlanCache` returns for `Value`.
  @inline(__always)
  func use<Value, Result>(as _: Value.Type, _ body: (Plan<Value>) throws -> Result) throws -> Result {
    guard use({ $0.type }) == Value.self else { throw FastPath.Declined() }
    return try Unmanaged<Plan<Value>>.fromOpaque(reference.toOpaque())._withUnsafeGuaranteedRef(body)
  }
}

/// A pointer to a value on the caller's stack, which avoids copying the value. It is valid only inside `lending`.
struct BorrowedValue<Value: ~Copyable> {
  private let pointer: UnsafePointer<Value>

  @inline(__always)
  static func lending<Result>(_ value: borrowing Value, to body: (Self) throws -> Result) rethrows -> Result {
    try withUnsafePointer(to: value) { try body(Self(pointer: $0)) }
  }

  var value: Value { unsafeAddress { pointer } }
}

extension ByteView {
  /// A variant of `lending(_:to:)` for generic callers. It passes the result through a temporary buffer, because
  /// otherwise `Data.withUnsafeBytes` would be called unspecialised, which costs a tenth of a small decode.
  @inline(__always)
  static func lendingGenerically<Result>(_ data: Data, to body: (ByteView) throws -> Result) rethrows -> Result {
    try withUnsafeTemporaryAllocation(of: Result.self, capacity: 1) { result in
      try lending(data) { result.initializeElement(at: 0, to: try body($0)) }
      return result.moveElement(from: 0)
    }
  }
}

/// Casts a value to `Known`, which the caller has just checked to be the same type as `Value`. The optimiser removes
/// both the precondition and the call.
@inlinable @inline(__always)
func same<Value, Known>(_ value: Value, as type: Known.Type = Known.self) -> Known {
  precondition(Value.self == Known.self)
  return unsafeBitCast(value, to: Known.self)
}

extension Array {
  /// Calls `body` with each element in place. A `for` loop would copy each element, retaining and releasing every
  /// reference in it.
  @inline(__always)
  func forEachBorrowed(_ body: (Element) throws -> Void) rethrows {
    try withUnsafeBufferPointer { elements in
      guard let first = elements.baseAddress else { return }
      for index in 0..<elements.count { try lend(first + index, to: body) }
    }
  }
}

/// Passes the pointee to `body` without a copy. `~Copyable` is what stops the compiler from making one.
@inline(__always)
private func lend<Value: ~Copyable>(
  _ pointer: UnsafePointer<Value>, to body: (borrowing Value) throws -> Void
) rethrows {
  try body(pointer.pointee)
}
