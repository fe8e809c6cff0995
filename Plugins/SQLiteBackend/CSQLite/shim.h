#include <sqlite3.h>

// Stops a connection from checkpointing the write-ahead log into the database when it closes. This wrapper is needed
// because sqlite3_db_config is variadic, so Swift cannot call it.
static inline int archivekit_skip_checkpoint_on_close(sqlite3 *connection) {
  return sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, (int *)0);
}
