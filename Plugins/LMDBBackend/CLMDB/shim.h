#include <lmdb.h>

// Swift has no way to ask for this.
static inline void archivekit_prefetch(const void *address) { __builtin_prefetch(address); }
