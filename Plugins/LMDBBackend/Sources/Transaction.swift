import ArchiveBackendKit
import CLMDB

/// Bytes that a transaction lends. They are valid until it changes anything or ends, or until the map moves.
typealias Bytes = UnsafeRawBufferPointer

/// An `MDB_txn`.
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

  /// Call it while no cursor is open, since LMDB has a history of faults with cursors that outlive a removal.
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

  /// Visits the entries from `start` upwards, or those below it downwards, until `visit` returns false.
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

/// An `MDB_cursor`. It finds a key without a search from the root if that is on the same page as the one before.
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

  /// Nil unless this is UTF-8.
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
