#include <lmdb.h>

// Asks the processor to load the memory at an address into its cache. Swift has no equivalent of this builtin.
static inline void archivekit_prefetch(const void *address) { __builtin_prefetch(address); }
