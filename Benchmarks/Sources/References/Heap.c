// Counts the heap bytes in use, by replacing malloc and its relatives with wrappers around glibc's own functions.
#include "References.h"
#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

// Atomic, since storage threads allocate too.
static _Atomic int is_watching;
static _Atomic long current, peak;

static void *count(void *block, int sign) {
  if (!is_watching || !block) return block;
  long change = sign * (long)malloc_usable_size(block);
  long in_use = atomic_fetch_add(&current, change) + change;
  long highest = peak;
  while (in_use > highest && !atomic_compare_exchange_weak(&peak, &highest, in_use)) {}
  return block;
}

void *malloc(size_t size) { return count(__libc_malloc(size), 1); }
void *calloc(size_t items, size_t size) { return count(__libc_calloc(items, size), 1); }
void *realloc(void *block, size_t size) { return count(__libc_realloc(count(block, -1), size), 1); }
void free(void *block) { __libc_free(count(block, -1)); }

int posix_memalign(void **block, size_t alignment, size_t size) {
  return (*block = count(__libc_memalign(alignment, size), 1)) ? 0 : ENOMEM;
}

void heap_watch(int is_on) {
  if (is_on) {
    current = 0;
    peak = 0;
  }
  is_watching = is_on;
}

long heap_current(void) { return current; }
long heap_peak(void) { return peak; }
