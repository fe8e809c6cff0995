// What each store is measured against: the C libraries and system calls, used directly. Any failure ends the process.
#include <stddef.h>

/// The reading functions copy the value to the heap, free it, and return its size.
void ref_lmdb_open(const char *folder);
size_t ref_lmdb_read(const char *key);
void ref_lmdb_begin(void);
void ref_lmdb_put(const char *key, const void *value, size_t size);
void ref_lmdb_commit(void);
/// The bytes under a key, within the open write transaction.
const void *ref_lmdb_get(const char *key, size_t *size);
size_t ref_lmdb_scan(void (*visit)(const void *key, size_t key_size, const void *value, size_t size));

void ref_sqlite_open(const char *path);
size_t ref_sqlite_read(const char *key);
void ref_sqlite_write(const char *key, const void *value, size_t size);

void ref_orders_open(const char *path);
void ref_orders_run(const char *sql);
void ref_orders_insert(
    const char *key, const char *number, const char *customer, const char *status, long cents, double placed);
size_t ref_orders_load(const char *key);
size_t ref_orders_query(const char *customer);
void ref_orders_close(void);

void ref_articles_open(const char *path);
void ref_articles_run(const char *sql);
void ref_articles_insert(const char *key, const char *feed, const char *title, const char *summary, long day, int unread);
size_t ref_articles_count_unread(void);
/// These two return the number of rows.
size_t ref_articles_count_by_feed(void);
size_t ref_articles_page(const char *feed, long before_day);
/// Returns how many were unread.
size_t ref_articles_mark_read(const char *feed);
void ref_articles_close(void);

/// The steps of the encrypted layer. A sealed value is 52 bytes longer, and opening it returns its size.
void ref_seal(const char *key, const void *value, size_t size, unsigned char *sealed);
size_t ref_open(const char *key, const unsigned char *sealed, size_t size);

size_t ref_file_read(const char *path);
void ref_file_write(const char *folder, const char *temporary, const char *path, const void *value, size_t size);
size_t ref_file_size(const char *path);

size_t ref_deflate(const void *input, size_t size, void *output, size_t room);
size_t ref_inflate(const void *input, size_t size, size_t room);

void ref_postgres_open(const char *url);
size_t ref_postgres_read(const char *key);
void ref_postgres_write(const char *key, const void *value, size_t size);
/// Runs "many", with an array of keys, or "page", with the key before it. Returns the number of rows.
size_t ref_postgres_rows(const char *statement, const char *argument, void (*visit)(const void *, size_t, const void *, size_t));

/// Passes connections on to a local port with a delay for each round trip, and returns its own port.
int ref_relay_start(int server_port, long delay_in_microseconds);

/// The shop of Examples/Service in tables of its own. Each client has a connection.
void ref_shop_create(const char *url);
void *ref_shop_connect(const char *url);
void ref_shop_close(void *connection);
void ref_shop_buy(void *connection, const char *product, const char *buyer);
void ref_shop_renew(void *connection, const char *token);
/// Adds one to a counter, with SELECT … FOR UPDATE and then UPDATE.
void ref_shop_count(void *connection, const char *counter);

/// The listeners call `wake` for each notification or change of a file's times, and never return.
void ref_postgres_notify(void);
void ref_postgres_listen(const char *url, void (*wake)(void));
void ref_inotify_listen(const char *path, void (*wake)(void));

/// Parses a plist with libplist, frees it, and returns the length of its $objects.
size_t ref_plist_parse(const void *bytes, size_t size);

/// Starts watching the heap. Until the next start, these give the bytes allocated since: now, and at the most.
void heap_watch(int is_on);
long heap_current(void);
long heap_peak(void);
