#include <stddef.h>
#include <stdint.h>

/// Continues a CRC-32C (RFC 3720) over more bytes. The checksum of no bytes is zero.
uint32_t archivekit_crc32c(uint32_t checksum, const void *bytes, size_t count);
