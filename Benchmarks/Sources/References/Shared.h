#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

/// The destination of `copy`. It is volatile, so that the compiler does not optimise the copy away.
static void *volatile block;

static inline size_t copy(const void *bytes, size_t size) {
  memcpy(block = malloc(size), bytes, size);
  free(block);
  return size;
}
