/// Wraps a closure so that it can be stored under a lock.
///
/// Swift wraps a bare closure in another reabstraction thunk each time it is passed as a generic `inout` value, as
/// `withLock` does. The thunks would pile up until a call overflowed the stack.
package struct Callback<Argument, Result>: Sendable {
  package let call: @Sendable (Argument) -> Result

  package init(_ call: @escaping @Sendable (Argument) -> Result) { self.call = call }
}
