/// Runs long work with a user's `progress` closure. An error from that closure stops the work, and is rethrown
/// unchanged.
///
/// The error travels through the engine as a `CancellationError`. Otherwise the engine could mistake it for an error of
/// the store, and reword it, retry, or follow it to the next store.
func reporting<Result>(to progress: ProgressHandler, _ work: (@escaping ProgressHandler) throws -> Result) throws
  -> Result
{
  try withoutActuallyEscaping(progress) { progress in
    var failure: (any Error)?
    do {
      return try work { step in
        do {
          try progress(step)
        } catch {
          failure = error
          throw CancellationError()
        }
      }
    } catch {
      throw failure ?? error
    }
  }
}
