import Foundation
import Plist

/// Makes a call that returns -1 on failure, again if a signal interrupts it. Nil for a tolerated `errno`.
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

/// Makes a call that returns -1 on failure, and throws its `errno`.
@inline(__always)
@discardableResult
public func systemCall<Result: BinaryInteger>(_ action: @autoclosure () -> String, _ call: () -> Result) throws
  -> Result
{
  try systemCall(action(), tolerating: { _ in false }, call) ?? -1
}

/// Whether an `errno` means that nothing has this name, or that nothing on this volume can have it.
package func meansAbsent(_ code: Int32) -> Bool { code == ENOENT || code == ENAMETOOLONG || code == EILSEQ }

/// Runs the steps that follow the moment at which a write became visible. Their errors become `outcomeUnknown`.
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
  /// A `storage` error for a failed system call, with a remedy where there is one.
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

  /// The error for a store whose files were taken away from under it. Observers end with it at once.
  public static func displaced(_ path: String) -> ArchiveError {
    ArchiveError(
      .storage, "\(path) was removed, moved or replaced while it was open", remedy: "Open the store again.",
      nativeCode: "\(ESTALE)")
  }

  /// Whether nothing was written because the disk or the user's quota is full.
  public var isLackOfSpace: Bool { kind == .storage && isErrno(ENOSPC, EDQUOT) }

  /// Whether this came from a system call that failed with one of the codes.
  public func isErrno(_ codes: Int32...) -> Bool { codes.contains { nativeCode == "\($0)" } }
}
