/// Lends a user's `progress` to long work. What it throws stops the work, and comes out as it is.
///
/// On its way out, the error must not be taken for one of a store, which would be reworded, retried or followed.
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
