// The orders as an app would keep them in SQLite: a column for each field, and three indexes.
#include "References.h"
#include "Shared.h"
#include <sqlite3.h>

static sqlite3 *database;
static sqlite3_stmt *inserting, *loading, *querying;

void ref_orders_run(const char *sql) { MUST(!sqlite3_exec(database, sql, NULL, NULL, NULL)); }

void ref_orders_open(const char *path) {
  MUST(!sqlite3_open_v2(path, &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL));
  ref_orders_run(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
      "CREATE TABLE IF NOT EXISTS orders"
      "  (key TEXT PRIMARY KEY, number TEXT, customer TEXT, status TEXT, cents INTEGER, placed REAL);"
      "CREATE UNIQUE INDEX IF NOT EXISTS by_number ON orders (number);"
      "CREATE INDEX IF NOT EXISTS by_customer ON orders (customer);"
      "CREATE INDEX IF NOT EXISTS by_placed ON orders (placed)");
  MUST(!sqlite3_prepare_v2(database, "INSERT INTO orders VALUES (?1, ?2, ?3, ?4, ?5, ?6)", -1, &inserting, NULL));
  MUST(!sqlite3_prepare_v2(database, "SELECT * FROM orders WHERE key = ?1", -1, &loading, NULL));
  MUST(!sqlite3_prepare_v2(database, "SELECT * FROM orders WHERE customer = ?1", -1, &querying, NULL));
}

void ref_orders_close(void) {
  MUST(!sqlite3_finalize(inserting) && !sqlite3_finalize(loading) && !sqlite3_finalize(querying));
  MUST(!sqlite3_close(database));
}

void ref_orders_insert(
    const char *key, const char *number, const char *customer, const char *status, long cents, double placed) {
  const char *texts[] = {key, number, customer, status};
  for (int column = 0; column < 4; column++) MUST(!sqlite3_bind_text(inserting, column + 1, texts[column], -1, SQLITE_STATIC));
  MUST(!sqlite3_bind_int64(inserting, 5, cents) && !sqlite3_bind_double(inserting, 6, placed));
  MUST(sqlite3_step(inserting) == SQLITE_DONE && !sqlite3_reset(inserting));
}

// Runs a query, reads every field of every row, and returns the number of rows.
static size_t rows(sqlite3_stmt *statement, const char *parameter) {
  size_t count = 0;
  MUST(!sqlite3_bind_text(statement, 1, parameter, -1, SQLITE_STATIC));
  for (; sqlite3_step(statement) == SQLITE_ROW; count++) {
    for (int column = 0; column < 4; column++) {
      const unsigned char *text = sqlite3_column_text(statement, column);
      copy(text, sqlite3_column_bytes(statement, column));
    }
    MUST(sqlite3_column_int64(statement, 4) >= 0 && sqlite3_column_double(statement, 5) >= 0);
  }
  sqlite3_reset(statement);
  return count;
}

size_t ref_orders_load(const char *key) { return rows(loading, key); }

size_t ref_orders_query(const char *customer) { return rows(querying, customer); }
