import ArchiveBackendKit
import CLMDB

/// Borrowed bytes. Those that LMDB returns point into its memory, and are valid only until their transaction changes
/// anything or ends, or the map is resized.
typealias Bytes = UnsafeRawBufferPointer

/// A thin wrapper of an `MDB_txn` on the unnamed database. It deals in raw bytes, and must be ended explicitly.
struct Transaction {
  let handle: OpaquePointer
  let table: MDB_dbi

  var commitNumber: Int { mdb_txn_id(handle) }

  func abort() { mdb_txn_abort(handle) }

  func reset() { mdb_txn_reset(handle) }

  func renew() throws { try check(mdb_txn_renew(handle), "begin reading") }

  @inline(__always)
  func get(_ key: Bytes) throws -> Bytes? {
    var key = MDB_val(key)
    var value = MDB_val()
    let status = mdb_get(handle, table, &key, &value)
    if status == MDB_NOTFOUND { return nil }
    try check(status, "read")
    return value.bytes
  }

  /// Removes a key, if it exists. Call it while no cursor is open, since LMDB has had bugs with cursors that outlive a
  /// removal.
  func remove(_ key: Bytes) throws {
    var key = MDB_val(key)
    let status = mdb_del(handle, table, &key, nil)
    if status != MDB_NOTFOUND { try check(status, "write") }
  }

  @inline(__always)
  func withCursor<Result>(_ body: (TableCursor) throws -> Result) throws -> Result {
    var cursor: OpaquePointer?
    try check(mdb_cursor_open(handle, table, &cursor), "open a cursor")
    defer { mdb_cursor_close(cursor) }
    return try body(TableCursor(handle: cursor))
  }

  /// Visits entries until `visit` returns false: ascending from `start`, or descending from the last key before
  /// `start`.
  @inline(__always)
  func walk(from start: [UInt8], descending: Bool, visit: (_ key: Bytes, _ value: Bytes) throws -> Bool) throws {
    try withCursor { cursor in
      try start.withUnsafeBytes { start in
        var key = MDB_val(start)
        var value = MDB_val()
        var status = mdb_cursor_get(cursor.handle, &key, &value, MDB_SET_RANGE)
        if descending, status == MDB_SUCCESS || status == MDB_NOTFOUND {
          status = mdb_cursor_get(cursor.handle, &key, &value, status == MDB_SUCCESS ? MDB_PREV : MDB_LAST)
        }
        while status != MDB_NOTFOUND {
          try check(status, "list")
          guard try visit(key.bytes, value.bytes) else { return }
          status = mdb_cursor_get(cursor.handle, &key, &value, descending ? MDB_PREV : MDB_NEXT)
        }
      }
    }
  }
}

/// A thin wrapper of an `MDB_cursor`. It speeds up access to neighbouring keys, since LMDB skips the search from the
/// root if a key is on the same page as the previous one.
struct TableCursor {
  fileprivate let handle: OpaquePointer?

  @inline(__always)
  func get(_ key: Bytes) throws -> Bytes? {
    var key = MDB_val(key)
    var value = MDB_val()
    let status = mdb_cursor_get(handle, &key, &value, MDB_SET)
    if status == MDB_NOTFOUND { return nil }
    try check(status, "read")
    return value.bytes
  }

  func put(_ key: Bytes, _ value: Bytes) throws {
    var key = MDB_val(key)
    var value = MDB_val(value)
    try check(mdb_cursor_put(handle, &key, &value, 0), "write")
  }
}

extension Bytes {
  var data: Data { baseAddress.map { Data(bytes: $0, count: count) } ?? Data() }

  @inline(__always)
  func precedes(_ other: Bytes) -> Bool {
    guard let baseAddress, let otherAddress = other.baseAddress else { return count < other.count }
    let order = memcmp(baseAddress, otherAddress, Swift.min(count, other.count))
    return order < 0 || order == 0 && count < other.count
  }

  /// Asks the processor to bring the first bytes into its cache.
  func prefetchStart() {
    guard let baseAddress else { return }
    for offset in stride(from: 0, to: Swift.min(count, 512), by: 64) { archivekit_prefetch(baseAddress + offset) }
  }

  /// The bytes as a string, or nil if they are not valid UTF-8.
  @inline(__always)
  var text: String? {
    allSatisfy { $0 < 0x80 } ? String(decoding: self, as: UTF8.self) : String(validating: self, as: UTF8.self)
  }
}

extension MDB_val {
  fileprivate init(_ bytes: Bytes) {
    self.init(mv_size: bytes.count, mv_data: UnsafeMutableRawPointer(mutating: bytes.baseAddress))
  }

  fileprivate var bytes: Bytes { Bytes(start: mv_data, count: mv_data == nil ? 0 : max(mv_size, 0)) }
}

/// Throws an `ArchiveError` unless an LMDB call succeeded. `action` completes the message "could not …".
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
