// The articles of a feed reader as an app would keep them in SQLite: a column for each field, and three indexes.
#include "References.h"
#include "Shared.h"
#include <sqlite3.h>

static sqlite3 *database;
static sqlite3_stmt *inserting, *counting, *grouping, *paging, *marking;

void ref_articles_run(const char *sql) { MUST(!sqlite3_exec(database, sql, NULL, NULL, NULL)); }

static sqlite3_stmt *prepare(const char *sql) {
  sqlite3_stmt *statement;
  MUST(!sqlite3_prepare_v2(database, sql, -1, &statement, NULL));
  return statement;
}

void ref_articles_open(const char *path) {
  MUST(!sqlite3_open_v2(path, &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL));
  ref_articles_run(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
      "CREATE TABLE articles (key TEXT PRIMARY KEY, feed TEXT, title TEXT, summary TEXT, day INTEGER, unread INTEGER);"
      "CREATE INDEX by_unread ON articles (unread);"
      "CREATE INDEX by_feed ON articles (feed);"
      "CREATE INDEX by_feed_and_day ON articles (feed, day)");
  inserting = prepare("INSERT INTO articles VALUES (?1, ?2, ?3, ?4, ?5, ?6)");
  counting = prepare("SELECT count(*) FROM articles WHERE unread = 1");
  grouping = prepare("SELECT feed, count(*) FROM articles GROUP BY feed");
  paging = prepare("SELECT * FROM articles WHERE feed = ?1 AND day < ?2 AND unread = 1 ORDER BY day DESC LIMIT 50");
  marking = prepare("UPDATE articles SET unread = 0 WHERE feed = ?1 AND unread = 1");
}

void ref_articles_close(void) {
  sqlite3_stmt *statements[] = {inserting, counting, grouping, paging, marking};
  for (int position = 0; position < 5; position++) MUST(!sqlite3_finalize(statements[position]));
  MUST(!sqlite3_close(database));
}

void ref_articles_insert(const char *key, const char *feed, const char *title, const char *summary, long day, int unread) {
  const char *texts[] = {key, feed, title, summary};
  for (int column = 0; column < 4; column++) MUST(!sqlite3_bind_text(inserting, column + 1, texts[column], -1, SQLITE_STATIC));
  MUST(!sqlite3_bind_int64(inserting, 5, day) && !sqlite3_bind_int(inserting, 6, unread));
  MUST(sqlite3_step(inserting) == SQLITE_DONE && !sqlite3_reset(inserting));
}

// Reads every field of every row, of which the first `text_count` are text and the rest numbers. Returns the number of
// rows.
static size_t rows(sqlite3_stmt *statement, int text_count) {
  size_t count = 0;
  for (; sqlite3_step(statement) == SQLITE_ROW; count++) {
    for (int column = 0; column < text_count; column++) {
      const unsigned char *text = sqlite3_column_text(statement, column);
      copy(text, sqlite3_column_bytes(statement, column));
    }
    for (int column = text_count; column < sqlite3_column_count(statement); column++) {
      MUST(sqlite3_column_int64(statement, column) >= 0);
    }
  }
  MUST(!sqlite3_reset(statement));
  return count;
}

size_t ref_articles_count_unread(void) {
  MUST(sqlite3_step(counting) == SQLITE_ROW);
  size_t count = sqlite3_column_int64(counting, 0);
  MUST(!sqlite3_reset(counting));
  return count;
}

size_t ref_articles_count_by_feed(void) { return rows(grouping, 1); }

size_t ref_articles_page(const char *feed, long before_day) {
  MUST(!sqlite3_bind_text(paging, 1, feed, -1, SQLITE_STATIC) && !sqlite3_bind_int64(paging, 2, before_day));
  return rows(paging, 4);
}

size_t ref_articles_mark_read(const char *feed) {
  MUST(!sqlite3_bind_text(marking, 1, feed, -1, SQLITE_STATIC));
  MUST(sqlite3_step(marking) == SQLITE_DONE && !sqlite3_reset(marking));
  return sqlite3_changes(database);
}
