/// A closure that is kept under a lock. A bare one would get another wrapper each time that it is lent as `inout`,
/// until calling it overflows the stack.
package struct Callback<Argument, Result>: Sendable {
  package let call: @Sendable (Argument) -> Result

  package init(_ call: @escaping @Sendable (Argument) -> Result) { self.call = call }
}
