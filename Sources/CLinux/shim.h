// What Swift's Glibc module leaves out.
#ifdef __linux__
#include <pthread.h>
#include <stddef.h>

int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes);
int syncfs(int descriptor);
long getxattr(const char *path, const char *name, void *value, size_t size);
int fsetxattr(int descriptor, const char *name, const void *value, size_t size, int flags);
int fremovexattr(int descriptor, const char *name);
#endif
