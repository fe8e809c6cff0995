// Linux calls that Swift's Glibc module does not declare, and two helpers that are easier to write in C.
#ifdef __linux__
#include <linux/stat.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <sys/types.h>

int fallocate(int descriptor, int mode, off_t offset, off_t length);
int syncfs(int descriptor);
long getxattr(const char *path, const char *name, void *value, size_t size);
int fsetxattr(int descriptor, const char *name, const void *value, size_t size, int flags);
int fremovexattr(int descriptor, const char *name);
int statx(int directory, const char *path, int flags, unsigned int mask, struct statx *result);

// Gets a file's device and inode numbers, the same as stat reports, but without asking for its timestamps. Returns 0,
// or -1 on failure. FileStatus.Identity.of explains why that matters.
static inline int archivekit_identify(const char *path, uint64_t *device, uint64_t *inode) {
  const int working_directory = -100; // AT_FDCWD
  struct statx info;
  if (statx(working_directory, path, 0, STATX_INO, &info) != 0) return -1;
  *device = makedev(info.stx_dev_major, info.stx_dev_minor);
  *inode = info.stx_ino;
  return 0;
}

// Returns 1 if a path is on a file system that only this kernel changes, so that inotify sees every change. Those are
// ext, XFS, Btrfs, tmpfs, overlay, ZFS and F2FS, in the order of `kinds`. Returns 0 for any other, or on failure.
static inline int archivekit_is_local(const char *path) {
  struct statfs info;
  if (statfs(path, &info) != 0) return 0;
  const uint32_t kinds[] = {0xEF53, 0x58465342, 0x9123683E, 0x01021994, 0x794C7630, 0x2FC12FC1, 0xF2F52010};
  for (size_t index = 0; index < sizeof kinds / sizeof *kinds; index++) {
    if ((uint32_t)info.f_type == kinds[index]) return 1;
  }
  return 0;
}
#endif
