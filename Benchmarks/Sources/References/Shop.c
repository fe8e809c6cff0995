// The work of Examples/Service in prepared SQL. BEGIN and COMMIT are pipelined with the statements next to them, so
// they cost no round trip of their own.
#include "References.h"
#include "Shared.h"
#include <postgresql/libpq-fe.h>

static void finish(PGresult *result) {
  MUST(PQresultStatus(result) == PGRES_COMMAND_OK || PQresultStatus(result) == PGRES_TUPLES_OK);
  PQclear(result);
}

void ref_shop_create(const char *url) {
  PGconn *connection = PQconnectdb(url);
  finish(PQexec(connection,
                "CREATE TABLE balances (id text PRIMARY KEY, amount bigint NOT NULL);"
                "CREATE TABLE products (name text PRIMARY KEY, seller text, price bigint, stock bigint);"
                "CREATE TABLE orders (id uuid PRIMARY KEY, buyer text, product text, date timestamptz);"
                "CREATE TABLE logins (token text PRIMARY KEY, owner text, deadline timestamptz);"
                "CREATE TABLE counters (name text PRIMARY KEY, count bigint);"
                "CREATE INDEX ON products (stock); CREATE INDEX ON orders (buyer); CREATE INDEX ON orders (date);"
                "CREATE INDEX ON logins (deadline);"
                "INSERT INTO balances SELECT kind || n, 1e9 FROM generate_series(0, 999) n, unnest('{buyer,seller}'::text[]) kind;"
                "INSERT INTO products SELECT 'product' || n, 'seller' || n % 100, 5, 1e6 FROM generate_series(0, 999) n;"
                "INSERT INTO logins SELECT 'token' || n, 'buyer0', now() + '1 hour' FROM generate_series(0, 9999) n;"
                "INSERT INTO counters SELECT 'counter' || n, 0 FROM generate_series(0, 8) n; ANALYZE"));
  PQfinish(connection);
}

void *ref_shop_connect(const char *url) {
  static const char *const statements[][2] = {
      {"begin", "BEGIN"},
      {"commit", "COMMIT"},
      {"take", "UPDATE products SET stock = stock - 1 WHERE name = $1 AND stock > 0 RETURNING seller"},
      {"pay", "UPDATE balances SET amount = amount + $2 WHERE id = $1 RETURNING amount"},
      {"order", "INSERT INTO orders VALUES (gen_random_uuid(), $1, $2, now())"},
      {"renew", "UPDATE logins SET deadline = now() + '1 hour' WHERE token = $1 AND deadline > now() RETURNING owner"},
      {"lock", "SELECT count + 1 FROM counters WHERE name = $1 FOR UPDATE"},
      {"set", "UPDATE counters SET count = $2 WHERE name = $1"},
  };
  PGconn *connection = PQconnectdb(url);
  for (int i = 0; i < 8; i++) finish(PQprepare(connection, statements[i][0], statements[i][1], 0, NULL));
  MUST(PQenterPipelineMode(connection));
  return connection;
}

void ref_shop_close(void *connection) { PQfinish(connection); }

static void queue(PGconn *connection, const char *statement, const char *first, const char *second) {
  MUST(PQsendQueryPrepared(connection, statement, !!first + !!second, (const char *[]){first, second}, NULL, NULL, 0));
}

/// Sends the queued statements and waits for their results. If `answer` is not null, one statement must return a value,
/// which is copied there.
static void round_trip(PGconn *connection, char answer[32]) {
  MUST(PQpipelineSync(connection));
  int is_answered = 0;
  for (;;) {
    PGresult *result = PQgetResult(connection);
    if (!result) continue;
    if (PQresultStatus(result) == PGRES_PIPELINE_SYNC) {
      PQclear(result);
      break;
    }
    if (answer && PQntuples(result) > 0) is_answered = snprintf(answer, 32, "%s", PQgetvalue(result, 0, 0));
    finish(result);
  }
  MUST(!answer || is_answered);
}

void ref_shop_buy(void *connection, const char *product, const char *buyer) {
  char seller[32], left[32];
  queue(connection, "begin", NULL, NULL);
  queue(connection, "take", product, NULL);
  round_trip(connection, seller);
  queue(connection, "pay", buyer, "-5");
  round_trip(connection, left);
  MUST(left[0] != '-');
  queue(connection, "pay", seller, "5");
  queue(connection, "order", buyer, product);
  queue(connection, "commit", NULL, NULL);
  round_trip(connection, NULL);
}

void ref_shop_renew(void *connection, const char *token) {
  char is_found[32];
  queue(connection, "renew", token, NULL);
  round_trip(connection, is_found);
}

void ref_shop_count(void *connection, const char *counter) {
  char next[32];
  queue(connection, "begin", NULL, NULL);
  queue(connection, "lock", counter, NULL);
  round_trip(connection, next);
  queue(connection, "set", counter, next);
  queue(connection, "commit", NULL, NULL);
  round_trip(connection, NULL);
}
