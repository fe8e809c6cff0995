import ArchiveCore
import CLMDB
import StoreSupport

/// An `MDB_txn`. The bytes that it lends are valid until it next changes anything, or ends.
struct Transaction {
  let handle: OpaquePointer
  let table: MDB_dbi

  func abort() { mdb_txn_abort(handle) }

  func reset() { mdb_txn_reset(handle) }

  func renew() throws { try check(mdb_txn_renew(handle), "begin reading") }

  @inline(__always)
  func get(_ key: ByteView) throws -> ByteView? {
    var (key, value) = (MDB_val(key), MDB_val())
    let status = mdb_get(handle, table, &key, &value)
    if status == MDB_NOTFOUND { return nil }
    try check(status, "read")
    return value.bytes
  }

  func put(_ key: ByteView, _ value: ByteView?) throws {
    var (key, stored) = (MDB_val(key), value.map(MDB_val.init) ?? MDB_val())
    let status = value == nil ? mdb_del(handle, table, &key, nil) : mdb_put(handle, table, &key, &stored, 0)
    if status != MDB_NOTFOUND { try check(status, "write") }
  }

  /// Visits the entries from `start` on, until `visit` returns false.
  func scan(from start: ByteView, visit: (_ key: ByteView, _ value: ByteView) throws -> Bool) throws {
    var cursor: OpaquePointer?
    try check(mdb_cursor_open(handle, table, &cursor), "list")
    defer { mdb_cursor_close(cursor) }
    var (key, value) = (MDB_val(start), MDB_val())
    var status = mdb_cursor_get(cursor, &key, &value, start.count == 0 ? MDB_FIRST : MDB_SET_RANGE)
    while status != MDB_NOTFOUND {
      try check(status, "list")
      guard try visit(key.bytes, value.bytes) else { return }
      status = mdb_cursor_get(cursor, &key, &value, MDB_NEXT)
    }
  }
}

extension MDB_val {
  fileprivate init(_ bytes: ByteView) {
    self.init(mv_size: bytes.count, mv_data: UnsafeMutableRawPointer(mutating: bytes.base))
  }

  fileprivate var bytes: ByteView { ByteView(mv_data, count: mv_size) }
}

@inline(__always)
func check(_ status: Int32, _ action: @autoclosure () -> String) throws {
  if status != MDB_SUCCESS { throw ArchiveError(lmdb: status, while: action()) }
}

extension ArchiveError {
  init(lmdb status: Int32, while action: String) {
    guard status < 0 else {
      self.init(errno: status, while: action)
      return
    }
    let isDamage = [MDB_CORRUPTED, MDB_PAGE_NOTFOUND, MDB_INVALID, MDB_CURSOR_FULL].contains(status)
    self.init(
      isDamage ? .corrupt : status == MDB_VERSION_MISMATCH ? .tooNew : .storage,
      "could not \(action): \(String(cString: mdb_strerror(status)))",
      remedy: isDamage ? "Restore the store from a backup." : nil, nativeCode: "\(status)")
  }

  func isLMDB(_ status: Int32) -> Bool { nativeCode == "\(status)" }
}
