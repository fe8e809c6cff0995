#include "References.h"
#include "Shared.h"
#include <sqlite3.h>

static sqlite3 *database;
static sqlite3_stmt *reading, *writing;

void ref_sqlite_open(const char *path) {
  MUST(!sqlite3_open_v2(path, &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL));
  MUST(!sqlite3_exec(
      database, "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE archives (key TEXT PRIMARY KEY, value BLOB)",
      NULL, NULL, NULL));
  MUST(!sqlite3_prepare_v2(database, "SELECT value FROM archives WHERE key = ?1", -1, &reading, NULL));
  MUST(!sqlite3_prepare_v2(
      database, "INSERT INTO archives VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET value = excluded.value", -1, &writing, NULL));
}

size_t ref_sqlite_read(const char *key) {
  MUST(!sqlite3_bind_text(reading, 1, key, -1, SQLITE_STATIC) && sqlite3_step(reading) == SQLITE_ROW);
  size_t size = copy(sqlite3_column_blob(reading, 0), sqlite3_column_bytes(reading, 0));
  sqlite3_reset(reading);
  return size;
}

void ref_sqlite_write(const char *key, const void *value, size_t size) {
  MUST(!sqlite3_bind_text(writing, 1, key, -1, SQLITE_STATIC) && !sqlite3_bind_blob(writing, 2, value, size, SQLITE_STATIC));
  MUST(sqlite3_step(writing) == SQLITE_DONE && !sqlite3_reset(writing));
}
