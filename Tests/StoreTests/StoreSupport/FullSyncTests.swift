import StoreSupport
import TestSupport
import Testing

/// Apple's `F_FULLFSYNC` is played by a closure. `fsync` fails on `/dev/null`, which shows whether it was called.
@Suite struct FullSyncTests {
  private func sync(_ path: String, fullSyncFailingWith code: Int32?) -> ArchiveError? {
    failure {
      try OpenFile(existing: path).sync { _ in
        errno = code ?? 0
        return code == nil ? 0 : -1
      }
    }
  }

  @Test(arguments: [EIO, ENOSPC, EDQUOT])
  func aFailureOfTheDiskIsReported(code: Int32) throws {
    #expect(sync(try Scratch().write(Data("a"), to: "file"), fullSyncFailingWith: code)?.isErrno(code) == true)
  }

  @Test(arguments: [ENOTSUP, EINVAL, ENOTTY])
  func aVolumeWithoutTheCallGetsAPlainSync(code: Int32) throws {
    #expect(sync(try Scratch().write(Data("a"), to: "file"), fullSyncFailingWith: code) == nil)
    #expect(sync("/dev/null", fullSyncFailingWith: code) != nil)
  }

  @Test func aFullSyncIsEnough() { #expect(sync("/dev/null", fullSyncFailingWith: nil) == nil) }
}
