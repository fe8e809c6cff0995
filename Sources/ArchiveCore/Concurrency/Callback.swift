/// A closure that is kept under a lock. A bare one would get another wrapper each time that it is lent as `inout`,
/// until calling it overflows the stack.
struct Callback<Argument, Result>: Sendable {
  let call: @Sendable (Argument) -> Result
}
