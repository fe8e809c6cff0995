import Foundation
import Plist

/// Makes a system call that returns -1 on failure, and returns nil for the failures that you expect.
///
/// The call is repeated if a signal interrupts it.
///
/// - Parameters:
///   - action: What the call does, to complete the message "could not …". It is evaluated only for an error.
///   - isTolerated: Returns true for each `errno` that should give nil instead of an error.
///   - call: Makes the system call.
/// - Returns: The result of `call`, or nil if it failed with a tolerated `errno`.
/// - Throws: A `storage` error for any other `errno`.
/// - Complexity: The cost of `call`.
@inline(__always)
@discardableResult
public func systemCall<Result: BinaryInteger>(
  _ action: @autoclosure () -> String, tolerating isTolerated: (Int32) -> Bool, _ call: () -> Result
) throws -> Result? {
  while true {
    let result = call()
    guard result == -1 else { return result }
    let code = errno
    if isTolerated(code) { return nil }
    guard code == EINTR else { throw ArchiveError(errno: code, while: action()) }
  }
}

/// Makes a system call that returns -1 on failure, and returns its result.
///
/// The call is repeated if a signal interrupts it.
///
/// - Parameters:
///   - action: What the call does, to complete the message "could not …". It is evaluated only for an error.
///   - call: Makes the system call.
/// - Throws: A `storage` error with the call's `errno` if it fails.
/// - Complexity: The cost of `call`.
@inline(__always)
@discardableResult
public func systemCall<Result: BinaryInteger>(_ action: @autoclosure () -> String, _ call: () -> Result) throws
  -> Result
{
  try systemCall(action(), tolerating: { _ in false }, call) ?? -1
}

/// Returns whether an `errno` means that a path does not exist. That includes names that are too long or otherwise
/// invalid for the volume, since no file can have them.
package func meansAbsent(_ code: Int32) -> Bool { code == ENOENT || code == ENAMETOOLONG || code == EILSEQ }

/// Runs the steps that remain after a write has become visible, such as syncing its directory.
///
/// A `storage` error tells the user that nothing was written, which is untrue after that point. So this function
/// changes the kind of the error.
///
/// - Throws: Any ``ArchiveError`` from `steps`, with its kind changed to `outcomeUnknown` and a remedy that says that
///   the write is visible. Errors of other types pass through unchanged.
/// - Complexity: The cost of `steps`.
public func afterCommitPoint(_ steps: () throws -> Void) throws {
  do {
    try steps()
  } catch var error as ArchiveError {
    error.kind = .outcomeUnknown
    error.remedy = "The write is visible, but may not survive a power cut. " + (error.remedy ?? "Check the disk.")
    throw error
  }
}

extension ArchiveError {
  /// Creates a `storage` error for a failed system call, with a remedy for common causes such as a full disk.
  ///
  /// - Parameters:
  ///   - code: The call's `errno`, which is kept in `nativeCode`.
  ///   - action: What the call tried to do, to complete the message "could not …".
  public init(errno code: Int32, while action: String) {
    let remedy: String? =
      switch code {
      case ENOSPC, EDQUOT: "Free some space and try again."
      case EACCES, EPERM, EROFS: "Check the owner and the permissions."
      case EMFILE, ENFILE: "Raise the limit on open files."
      default: nil
      }
    self.init(
      .storage, "could not \(action): \(String(cString: strerror(code)))", remedy: remedy, nativeCode: "\(code)")
  }

  /// Returns the `storage` error for a store whose file at `path` was removed, moved or replaced while it was open.
  ///
  /// Its `errno` is `ESTALE`. Observers retry after other `storage` errors, but end at once with this one.
  public static func displaced(_ path: String) -> ArchiveError {
    ArchiveError(
      .storage, "\(path) was removed, moved or replaced while it was open", remedy: "Open the store again.",
      nativeCode: "\(ESTALE)")
  }

  /// Whether this is a `storage` error that was caused by a full disk or an exhausted quota, so nothing was written.
  public var isLackOfSpace: Bool { kind == .storage && isErrno(ENOSPC, EDQUOT) }

  /// Returns whether this error's `nativeCode` is one of the given `errno` values.
  public func isErrno(_ codes: Int32...) -> Bool { codes.contains { nativeCode == "\($0)" } }
}
