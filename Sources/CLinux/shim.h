// What Swift's Glibc module leaves out.
#ifdef __linux__
#include <stddef.h>
#include <sys/types.h>

int fallocate(int descriptor, int mode, off_t offset, off_t length);
int syncfs(int descriptor);
long getxattr(const char *path, const char *name, void *value, size_t size);
int fsetxattr(int descriptor, const char *name, const void *value, size_t size, int flags);
int fremovexattr(int descriptor, const char *name);
#endif
