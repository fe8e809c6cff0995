#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>

/// Initialises libcrypto so that it does not free its state when the process exits. If it does clean up, for example
/// because other code initialised it first, it calls `before_cleanup` beforehand.
static inline void archivekit_start_libcrypto(void (*before_cleanup)(void)) {
  // OpenSSL 4 has no clean-up at exit.
#if OPENSSL_VERSION_MAJOR < 4
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
  OPENSSL_atexit(before_cleanup);
#endif
}
