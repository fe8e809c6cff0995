import TestSupport
import Testing

@Suite(.enabled(if: Machine.mayUnshare, "Needs a mount namespace")) struct FullDiskTests {
  /// Takes all space that is left.
  private let fill = "cat /dev/zero > filler 2> /dev/null || true"
  let scratch: Scratch

  init() throws { scratch = try Scratch() }

  @Test(arguments: Schemes.plain)
  func aFullDiskLosesNothingAndCanBeCleared(scheme: String) throws {
    #expect(try scratch.shell(onDiskOf: "600k", "$WORKER fill-disk '\(scratch.url(scheme))'") == ["true true 0"])
  }

  @Test(arguments: ["file:store", "cache+file:store?capacity=9000000"])
  func valuesWithReservedRecordsCanBeRemoved(url: String) throws {
    let script = """
      $WORKER keep-records '\(url)' 600
      \(fill); $WORKER remove-with-records '\(url)' 0
      cat /dev/zero >> filler 2> /dev/null || true; $WORKER remove-with-records '\(url)' 1
      cat /dev/zero >> filler 2> /dev/null || true; $WORKER remove-expired '\(url)'
      """
    #expect(try scratch.shell(onDiskOf: "20m", script) == ["599", "598", "598"])
  }

  @Test func anOversizedLMDBWriteFailsAlone() throws {
    #expect(try scratch.shell(onDiskOf: "4m", "$WORKER one-oversized lmdb:store") == ["0"])
  }

  @Test(arguments: Schemes.plain)
  func aBackupIsReadAndANewStoreSaysThatSpaceIsLacking(scheme: String) throws {
    let backup = scheme == "defaults" ? "backup.plist" : "backup"
    let script = """
      $WORKER set '\(scratch.url(scheme))' 7; $WORKER back-up '\(scratch.url(scheme))' 0 \(backup); \(fill)
      $WORKER get '\(scratch.url(scheme, name: "backup", options: "readonly=true"))'
      $WORKER save-bytes '\(scratch.url(scheme, name: "new"))' 10
      """
    #expect(try scratch.shell(onDiskOf: "900k", script) == ["7", "\(ENOSPC)"])
  }

  /// LMDB itself reports a write that fits only in part as EIO.
  @Test(arguments: [8192, 12288, 24576])
  func aNearlyFullDiskSaysThatSpaceIsLacking(spare: Int) throws {
    let script = """
      $WORKER many lmdb:store 3000; head -c \(spare) /dev/zero > spare; \(fill); rm spare
      $WORKER save-bytes lmdb:store 100000; $WORKER reopen lmdb:store 1
      """
    #expect(try scratch.shell(onDiskOf: "4m", script) == ["\(ENOSPC)", "3000"])
  }
}
