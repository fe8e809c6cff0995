#include "References.h"
#include "Shared.h"
#include <fcntl.h>
#include <lmdb.h>
#include <plist/plist.h>
#include <poll.h>
#include <postgresql/libpq-fe.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

static MDB_env *environment;
static MDB_txn *writing;
static MDB_dbi table;

void ref_lmdb_open(const char *folder) {
  if (environment) mdb_env_close(environment);
  MUST(!mkdir(folder, 0700) && !mdb_env_create(&environment) && !mdb_env_set_mapsize(environment, 1 << 30));
  MUST(!mdb_env_open(environment, folder, MDB_NOTLS, 0600));
  ref_lmdb_begin();
  MUST(!mdb_dbi_open(writing, NULL, 0, &table));
  ref_lmdb_commit();
}

size_t ref_lmdb_read(const char *key) {
  MDB_txn *reading;
  MDB_val name = {strlen(key), (void *)key}, value;
  MUST(!mdb_txn_begin(environment, NULL, MDB_RDONLY, &reading) && !mdb_get(reading, table, &name, &value));
  size_t size = copy(value.mv_data, value.mv_size);
  mdb_txn_abort(reading);
  return size;
}

void ref_lmdb_begin(void) { MUST(!mdb_txn_begin(environment, NULL, 0, &writing)); }
void ref_lmdb_commit(void) { MUST(!mdb_txn_commit(writing)); }

void ref_lmdb_put(const char *key, const void *value, size_t size) {
  MUST(!mdb_put(writing, table, &(MDB_val){strlen(key), (void *)key}, &(MDB_val){size, (void *)value}, 0));
}

size_t ref_lmdb_scan(void (*visit)(const void *key, size_t key_size, const void *value, size_t size)) {
  MDB_txn *reading;
  MDB_cursor *cursor;
  MDB_val name, value;
  size_t count = 0;
  MUST(!mdb_txn_begin(environment, NULL, MDB_RDONLY, &reading) && !mdb_cursor_open(reading, table, &cursor));
  for (; !mdb_cursor_get(cursor, &name, &value, MDB_NEXT); count++) visit(name.mv_data, name.mv_size, value.mv_data, value.mv_size);
  mdb_cursor_close(cursor);
  mdb_txn_abort(reading);
  return count;
}

const void *ref_lmdb_get(const char *key, size_t *size) {
  MDB_val value;
  MUST(!mdb_get(writing, table, &(MDB_val){strlen(key), (void *)key}, &value));
  *size = value.mv_size;
  return value.mv_data;
}

size_t ref_file_read(const char *path) {
  struct stat info;
  int file = open(path, O_RDONLY | O_CLOEXEC);
  MUST(file >= 0 && !fstat(file, &info) && read(file, block = malloc(info.st_size), info.st_size) == info.st_size);
  close(file);
  free(block);
  return info.st_size;
}

void ref_file_write(const char *folder, const char *temporary, const char *path, const void *value, size_t size) {
  int file = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  MUST(file >= 0 && write(file, value, size) == (ssize_t)size && !fsync(file) && !close(file) && !rename(temporary, path));
  MUST((file = open(folder, O_RDONLY | O_CLOEXEC)) >= 0 && !fsync(file) && !close(file));
}

size_t ref_file_size(const char *path) {
  struct stat info;
  MUST(!stat(path, &info));
  return info.st_size;
}

size_t ref_deflate(const void *input, size_t size, void *output, size_t room) {
  static z_stream stream;
  MUST((stream.state ? deflateReset(&stream) : deflateInit(&stream, 6)) == Z_OK);
  stream.next_in = (void *)input, stream.avail_in = size, stream.next_out = output, stream.avail_out = room;
  MUST(deflate(&stream, Z_FINISH) == Z_STREAM_END);
  return stream.total_out;
}

size_t ref_inflate(const void *input, size_t size, size_t room) {
  static z_stream stream;
  MUST((stream.state ? inflateReset(&stream) : inflateInit(&stream)) == Z_OK);
  stream.next_in = (void *)input, stream.avail_in = size, stream.next_out = block = malloc(room), stream.avail_out = room;
  MUST(inflate(&stream, Z_FINISH) == Z_STREAM_END);
  free(block);
  return stream.total_out;
}

static PGconn *connection;

static void finish(PGresult *result) {
  MUST(PQresultStatus(result) == PGRES_COMMAND_OK || PQresultStatus(result) == PGRES_TUPLES_OK);
  PQclear(result);
}

void ref_postgres_open(const char *url) {
  if (connection) return;
  connection = PQconnectdb(url);
  finish(PQexec(connection, "CREATE TABLE bare (key bytea PRIMARY KEY, value bytea NOT NULL)"));
  finish(PQprepare(connection, "many", "SELECT key, value FROM bare WHERE key = ANY($1::bytea[])", 0, NULL));
  finish(PQprepare(connection, "page", "SELECT key, value FROM bare WHERE key > $1 ORDER BY key LIMIT 100", 0, NULL));
  finish(PQprepare(connection, "read", "SELECT value FROM bare WHERE key = $1", 0, NULL));
  finish(PQprepare(
      connection, "write", "INSERT INTO bare VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET value = excluded.value", 0, NULL));
}

size_t ref_postgres_read(const char *key) {
  PGresult *result = PQexecPrepared(connection, "read", 1, &key, (int[]){strlen(key)}, (int[]){1}, 1);
  size_t size = copy(PQgetvalue(result, 0, 0), PQgetlength(result, 0, 0));
  finish(result);
  return size;
}

void ref_postgres_write(const char *key, const void *value, size_t size) {
  finish(PQexecPrepared(connection, "write", 2, (const char *[]){key, value}, (int[]){strlen(key), size}, (int[]){1, 1}, 1));
}

static size_t rows(PGresult *result, void (*visit)(const void *, size_t, const void *, size_t)) {
  int count = PQntuples(result);
  for (int row = 0; row < count; row++)
    visit(PQgetvalue(result, row, 0), PQgetlength(result, row, 0), PQgetvalue(result, row, 1), PQgetlength(result, row, 1));
  finish(result);
  return count;
}

size_t ref_postgres_rows(const char *statement, const char *argument, void (*visit)(const void *, size_t, const void *, size_t)) {
  return rows(PQexecPrepared(connection, statement, 1, &argument, NULL, NULL, 1), visit);
}

void ref_postgres_notify(void) { finish(PQexec(connection, "NOTIFY bare")); }

void ref_postgres_listen(const char *url, void (*wake)(void)) {
  PGconn *listener = PQconnectdb(url);
  finish(PQexec(listener, "LISTEN bare"));
  for (PGnotify *note; poll(&(struct pollfd){PQsocket(listener), POLLIN}, 1, -1) && PQconsumeInput(listener);)
    while ((note = PQnotifies(listener))) PQfreemem(note), wake();
}

void ref_inotify_listen(const char *path, void (*wake)(void)) {
  char events[4096];
  int watcher = inotify_init();
  MUST(inotify_add_watch(watcher, path, IN_ATTRIB) >= 0);
  while (read(watcher, events, sizeof events) > 0) wake();
}

size_t ref_plist_parse(const void *bytes, size_t size) {
  plist_t root = NULL;
  memcmp(bytes, "bplist", 6) ? plist_from_xml(bytes, size, &root) : plist_from_bin(bytes, size, &root);
  size_t count = plist_array_get_size(plist_dict_get_item(root, "$objects"));
  plist_free(root);
  return count;
}
