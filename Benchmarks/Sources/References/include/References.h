// The baselines of the benchmarks: the same work, done directly with C libraries and system calls. Any failure ends the
// process.
//
// Each function whose name ends in _read copies the value to the heap, frees the copy, and returns the value's size.
#include <stddef.h>

/// Creates an LMDB environment in a new folder, and closes the previous one.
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
/// This function and the next return the number of rows in their result.
size_t ref_articles_count_by_feed(void);
size_t ref_articles_page(const char *feed, long before_day);
/// Marks a feed's articles as read, and returns how many were unread.
size_t ref_articles_mark_read(const char *feed);
void ref_articles_close(void);

/// Encrypt and decrypt a value as the encrypted layer does. A sealed value is 52 bytes longer than the plain one, whose
/// size `ref_open` returns.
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
/// Runs the prepared statement "many", whose argument is an array of keys, or "page", whose argument is the key before
/// the page. Returns the number of rows.
size_t ref_postgres_rows(const char *statement, const char *argument, void (*visit)(const void *, size_t, const void *, size_t));

/// Starts a proxy to a local port that adds a delay to each round trip, and returns the proxy's own port.
int ref_relay_start(int server_port, long delay_in_microseconds);

/// The shop of Examples/Service in tables of its own. Each client has a connection.
void ref_shop_create(const char *url);
void *ref_shop_connect(const char *url);
void ref_shop_close(void *connection);
void ref_shop_buy(void *connection, const char *product, const char *buyer);
void ref_shop_renew(void *connection, const char *token);
/// Adds one to a counter, with SELECT … FOR UPDATE and then UPDATE.
void ref_shop_count(void *connection, const char *counter);

/// `ref_postgres_notify` sends a notification. The two listeners never return, and call `wake` for each notification or
/// for each change of a file's times.
void ref_postgres_notify(void);
void ref_postgres_listen(const char *url, void (*wake)(void));
void ref_inotify_listen(const char *path, void (*wake)(void));

/// Parses a plist with libplist, frees it, and returns the length of its $objects.
size_t ref_plist_parse(const void *bytes, size_t size);

/// Starts or stops counting heap memory. `heap_current` and `heap_peak` give the net bytes allocated since the last
/// start: the latest figure, and the highest.
void heap_watch(int is_on);
long heap_current(void);
long heap_peak(void);
