#include "References.h"
#include "Shared.h"
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>

static EVP_CIPHER_CTX *gcm;
static EVP_KDF_CTX *hkdf;

static void begin(const char *key, const unsigned char *sealed, int encrypts) {
  static unsigned char secret[32] = {1}, subkey[32];
  int written;
  if (!gcm) {
    MUST(EVP_CipherInit_ex2(gcm = EVP_CIPHER_CTX_new(), EVP_CIPHER_fetch(NULL, "AES-256-GCM", NULL), NULL, NULL, 1, NULL));
    OSSL_PARAM fixed[] = {OSSL_PARAM_utf8_string("digest", "SHA256", 6), OSSL_PARAM_octet_string("info", "ArchiveKit value", 16), OSSL_PARAM_END};
    MUST(EVP_KDF_CTX_set_params(hkdf = EVP_KDF_CTX_new(EVP_KDF_fetch(NULL, "HKDF", NULL)), fixed));
  }
  OSSL_PARAM own[] = {OSSL_PARAM_octet_string("key", secret, 32), OSSL_PARAM_octet_string("salt", (void *)sealed + 8, 16), OSSL_PARAM_END};
  MUST(EVP_KDF_derive(hkdf, subkey, 32, own) && EVP_CipherInit_ex2(gcm, NULL, subkey, sealed + 24, encrypts, NULL));
  MUST(EVP_CipherUpdate(gcm, NULL, &written, sealed, 24) && EVP_CipherUpdate(gcm, NULL, &written, (void *)key, strlen(key)));
}

void ref_seal(const char *key, const void *value, size_t size, unsigned char *sealed) {
  int written;
  MUST(RAND_bytes(sealed + 8, 28));
  begin(key, sealed, 1);
  MUST(EVP_CipherUpdate(gcm, sealed + 36, &written, value, size) && EVP_CipherFinal_ex(gcm, sealed + 36 + size, &written));
  MUST(EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_AEAD_GET_TAG, 16, sealed + 36 + size));
}

size_t ref_open(const char *key, const unsigned char *sealed, size_t size) {
  int written;
  size -= 52;
  begin(key, sealed, 0);
  MUST(EVP_CipherUpdate(gcm, block = malloc(size), &written, sealed + 36, size));
  MUST(EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_AEAD_SET_TAG, 16, (void *)sealed + 36 + size) && EVP_CipherFinal_ex(gcm, block, &written));
  free(block);
  return size;
}
