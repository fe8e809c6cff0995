/// The plan for a type that is converted to another type for storage, as `Substring` is to `String`.
///
/// `@unchecked Sendable` is safe because a plan never changes once it is built. See `AnyPlan`.
final class ConvertedPlan<Value, Stored>: Plan<Value>, @unchecked Sendable {
  private let store: (Value) throws -> Stored
  private let restore: (Stored) -> Value

  init(_ builder: inout PlanBuilder, store: @escaping (Value) throws -> Stored, restore: @escaping (Stored) -> Value) {
    self.store = store
    self.restore = restore
    super.init(&builder)
  }

  override func link(_ builder: inout PlanBuilder) { children = [builder.plan(for: Stored.self)] }

  override func encode(_ value: Value, to session: EncodingSession) throws -> Reference {
    try children[0].typed(as: Stored.self).encode(store(value), to: session)
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> Value {
    restore(try children[0].typed(as: Stored.self).decode(node, from: session))
  }
}

/// A standard library type that is not `Codable`, and gets a ``ConvertedPlan``. If an app makes the type `Codable`,
/// that conformance is used instead.
protocol Convertible: BuiltInArchiving {}

extension ArraySlice: Convertible {
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan {
    ConvertedPlan<Self, [Element]>(&builder, store: Array.init) { $0[...] }
  }
}

extension Substring: Convertible {
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan {
    ConvertedPlan<Self, String>(&builder, store: String.init) { $0[...] }
  }
}

@Archivable(name: "Result") private enum StoredResult<Success, Failure> {
  case success(Success)
  case failure(Failure)
}

extension Result: Convertible {
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan {
    ConvertedPlan<Self, StoredResult<Success, Failure>>(&builder) {
      switch $0 {
      case .success(let value): .success(value)
      case .failure(let error): .failure(error)
      }
    } restore: {
      switch $0 {
      case .success(let value): .success(value)
      case .failure(let error): .failure(error)
      }
    }
  }
}
