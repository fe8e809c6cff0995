#include <stddef.h>
#include <stdint.h>

/// Continues a CRC-32C (RFC 3720) over more bytes, and returns the new checksum. Pass zero to start a new checksum.
uint32_t archivekit_crc32c(uint32_t checksum, const void *bytes, size_t count);
