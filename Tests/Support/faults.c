// Preloaded into a worker, this makes one step of its write path fail, or makes the volume ignore case.
//   FAULT_FOLDER  only calls on files under this folder count
//   FAULT_STEP    the number of the call that fails, from 1
//   FAULT_ERRNO   its error, or 0 to kill the process there
//   FAULT_PAUSE   if set, the process lingers before it is killed
//   FOLD_CASE     if set, a name also finds a file that is spelt in another case
//   COUNT_SYNCS   if set, each sync prints a dot, and that of a directory fails with EINVAL
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define FOLDED(path) folded(path, (char[PATH_MAX]){0})

static int is_watched(const char *path) {
  const char *folder = getenv("FAULT_FOLDER");
  return folder && strncmp(path, folder, strlen(folder)) == 0;
}

static int fails(const char *call, const char *path) {
  static int step;
  if (!getenv("FAULT_STEP") || !is_watched(path) || ++step != atoi(getenv("FAULT_STEP"))) return 0;
  fprintf(stderr, "injected into %s %s\n", call, path);
  errno = atoi(getenv("FAULT_ERRNO"));
  if (errno == 0 && getenv("FAULT_PAUSE")) usleep(300000);
  if (atoi(getenv("FAULT_ERRNO")) == 0) raise(SIGKILL);
  return 1;
}

static int fails_on(const char *call, int file) {
  char link[64], path[PATH_MAX] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  return readlink(link, path, sizeof path - 1) > 0 && fails(call, path);
}

static const char *folded(const char *path, char *found) {
  if (!getenv("FOLD_CASE") || !is_watched(path)) return path;
  char *name = strrchr(strcpy(found, path), '/') + 1;
  name[-1] = 0;
  DIR *folder = opendir(found);
  name[-1] = '/';
  for (struct dirent *entry; folder && (entry = readdir(folder));)
    if (strcasecmp(entry->d_name, name) == 0) strcpy(name, entry->d_name);
  if (folder) closedir(folder);
  return found;
}

int open(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
  va_end(rest);
  return fails("open", path) ? -1 : REAL(open)(FOLDED(path), flags, mode);
}

int stat(const char *path, struct stat *info) { return REAL(stat)(FOLDED(path), info); }
int lstat(const char *path, struct stat *info) { return REAL(lstat)(FOLDED(path), info); }
int mkdir(const char *path, mode_t mode) { return fails("mkdir", path) ? -1 : REAL(mkdir)(path, mode); }
int unlink(const char *path) { return fails("unlink", path) ? -1 : REAL(unlink)(FOLDED(path)); }
int rename(const char *from, const char *to) { return fails("rename", to) ? -1 : REAL(rename)(from, FOLDED(to)); }
int fsync(int file) {
  struct stat info;
  if (getenv("COUNT_SYNCS") && fputc('.', stderr) && fstat(file, &info) == 0 && S_ISDIR(info.st_mode)) return errno = EINVAL, -1;
  return fails_on("fsync", file) ? -1 : REAL(fsync)(file);
}

int fdatasync(int file) { return fails_on("fdatasync", file) ? -1 : REAL(fdatasync)(file); }
int ftruncate(int file, off_t size) { return fails_on("ftruncate", file) ? -1 : REAL(ftruncate)(file, size); }
int flock(int file, int how) { return how != LOCK_UN && fails_on("flock", file) ? -1 : REAL(flock)(file, how); }

// Short writes, so that a failure can also come in the middle of a value.
ssize_t write(int file, const void *bytes, size_t count) {
  return fails_on("write", file) ? -1 : REAL(write)(file, bytes, count > 8192 ? count / 2 : count);
}

ssize_t pwrite(int file, const void *bytes, size_t count, off_t at) {
  return fails_on("pwrite", file) ? -1 : REAL(pwrite)(file, bytes, count, at);
}

ssize_t writev(int file, const struct iovec *parts, int count) {
  return fails_on("writev", file) ? -1 : REAL(writev)(file, parts, count);
}

// SQLite calls these by their large-file names.
int open64(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
  va_end(rest);
  return open(path, flags, mode);
}

ssize_t pwrite64(int file, const void *bytes, size_t count, off_t at) { return pwrite(file, bytes, count, at); }
