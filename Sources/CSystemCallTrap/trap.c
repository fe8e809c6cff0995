#define _GNU_SOURCE
#include "trap.h"

#include <errno.h>

#ifdef __linux__
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>
#endif

void archivekit_end_with_parent(void) {
#ifdef __linux__
  prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
}

#ifdef SECCOMP_USER_NOTIF_FLAG_CONTINUE

// The argument position for a system call that has no such argument.
enum { NONE = -1 };

// The system calls to intercept. The last two fields are the positions of the arguments that name the affected file.
// For a call with two files, such as rename, they name the destination.
static const struct trapped {
  int number;
  const char *name;
  enum archivekit_effect effect;
  int descriptor_argument;
  int path_argument;
} trapped[] = {
    {SYS_read, "read", ARCHIVEKIT_LOOKS, 0, NONE},
    {SYS_readv, "readv", ARCHIVEKIT_LOOKS, 0, NONE},
    {SYS_pread64, "pread", ARCHIVEKIT_LOOKS, 0, NONE},
    {SYS_preadv, "preadv", ARCHIVEKIT_LOOKS, 0, NONE},
    {SYS_getdents64, "readdir", ARCHIVEKIT_LOOKS, 0, NONE},
    {SYS_fstat, "fstat", ARCHIVEKIT_LOOKS, 0, NONE},
    {SYS_statx, "statx", ARCHIVEKIT_LOOKS, 0, 1},
    {SYS_faccessat, "access", ARCHIVEKIT_LOOKS, 0, 1},
    {SYS_flock, "flock", ARCHIVEKIT_LOOKS, 0, NONE},
    {SYS_openat, "open", ARCHIVEKIT_CHANGES, 0, 1},
    {SYS_mkdirat, "mkdir", ARCHIVEKIT_CHANGES, 0, 1},
    {SYS_unlinkat, "unlink", ARCHIVEKIT_CHANGES, 0, 1},
    {SYS_renameat2, "rename", ARCHIVEKIT_CHANGES, 2, 3},
    {SYS_linkat, "link", ARCHIVEKIT_CHANGES, 2, 3},
    {SYS_symlinkat, "symlink", ARCHIVEKIT_CHANGES, 1, 2},
    {SYS_truncate, "truncate", ARCHIVEKIT_CHANGES, NONE, 0},
    {SYS_ftruncate, "ftruncate", ARCHIVEKIT_CHANGES, 0, NONE},
    {SYS_fallocate, "fallocate", ARCHIVEKIT_CHANGES, 0, NONE},
    {SYS_fchmod, "fchmod", ARCHIVEKIT_CHANGES, 0, NONE},
    {SYS_write, "write", ARCHIVEKIT_WRITES, 0, NONE},
    {SYS_writev, "writev", ARCHIVEKIT_WRITES, 0, NONE},
    {SYS_pwrite64, "pwrite", ARCHIVEKIT_WRITES, 0, NONE},
    {SYS_pwritev, "pwritev", ARCHIVEKIT_WRITES, 0, NONE},
    {SYS_pwritev2, "pwritev2", ARCHIVEKIT_WRITES, 0, NONE},
    {SYS_sendfile, "sendfile", ARCHIVEKIT_WRITES, 0, NONE},
    {SYS_copy_file_range, "copy_file_range", ARCHIVEKIT_WRITES, 2, NONE},
    {SYS_fsync, "fsync", ARCHIVEKIT_SYNCS, 0, NONE},
    {SYS_fdatasync, "fdatasync", ARCHIVEKIT_SYNCS, 0, NONE},
    {SYS_syncfs, "syncfs", ARCHIVEKIT_SYNCS_ALL, 0, NONE},
    {SYS_sync, "sync", ARCHIVEKIT_SYNCS_ALL, NONE, NONE},
    {SYS_msync, "msync", ARCHIVEKIT_SYNCS_MAP, NONE, NONE},
#ifdef SYS_newfstatat
    {SYS_newfstatat, "stat", ARCHIVEKIT_LOOKS, 0, 1},
#endif
#ifdef SYS_renameat
    {SYS_renameat, "rename", ARCHIVEKIT_CHANGES, 2, 3},
#endif
// Older architectures such as x86-64 also have these calls. Newer ones have only the forms above, such as openat.
#ifdef SYS_open
    {SYS_stat, "stat", ARCHIVEKIT_LOOKS, NONE, 0},
    {SYS_lstat, "lstat", ARCHIVEKIT_LOOKS, NONE, 0},
    {SYS_access, "access", ARCHIVEKIT_LOOKS, NONE, 0},
    {SYS_open, "open", ARCHIVEKIT_CHANGES, NONE, 0},
    {SYS_creat, "creat", ARCHIVEKIT_CHANGES, NONE, 0},
    {SYS_mkdir, "mkdir", ARCHIVEKIT_CHANGES, NONE, 0},
    {SYS_rmdir, "rmdir", ARCHIVEKIT_CHANGES, NONE, 0},
    {SYS_unlink, "unlink", ARCHIVEKIT_CHANGES, NONE, 0},
    {SYS_rename, "rename", ARCHIVEKIT_CHANGES, NONE, 1},
    {SYS_link, "link", ARCHIVEKIT_CHANGES, NONE, 1},
    {SYS_symlink, "symlink", ARCHIVEKIT_CHANGES, NONE, 1},
#endif
};

enum { TRAPPED_COUNT = sizeof trapped / sizeof *trapped };

int archivekit_trap_install(void) {
  // The filter loads the system call's number and compares it with each entry of the table. A match jumps to the last
  // instruction, which notifies the listener. Any other call reaches the instruction before that, which allows it.
  struct sock_filter filter[TRAPPED_COUNT + 3];
  filter[0] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
  for (int index = 0; index < TRAPPED_COUNT; index++) {
    filter[index + 1] =
        (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, trapped[index].number, TRAPPED_COUNT - index, 0);
  }
  filter[TRAPPED_COUNT + 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  filter[TRAPPED_COUNT + 2] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
  struct sock_fprog program = {TRAPPED_COUNT + 3, filter};

  // Without PR_SET_NO_NEW_PRIVS, only a privileged process may install a filter.
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return -1;
  int listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
  if (listener < 0) return -1;

  // This is SECCOMP_IOCTL_NOTIF_SET_FLAGS, of Linux 6.6 and later. It lets the trapped thread and the listening thread
  // take turns on one core, which is several times faster. The trap works without it, so a failure is ignored.
  const unsigned long wake_on_same_core = 1;
  ioctl(listener, SECCOMP_IOW(4, uint64_t), wake_on_same_core);

  // Test whether the kernel can resume calls, by resuming one that does not exist. A kernel that can reports ENOENT. An
  // older one rejects the request itself, with another error.
  struct archivekit_call absent = {0};
  if (archivekit_trap_resume(listener, &absent) == 0 || errno == ENOENT) return listener;
  // The filter cannot be removed. Closing the listener makes trapped calls fail instead of waiting for ever.
  close(listener);
  errno = ENOSYS;
  return -1;
}

// Returns whether a write syncs by itself, because of its own flags or those with which its file was opened.
static bool is_synchronous(const struct archivekit_call *write) {
  if (write->number == SYS_pwritev2 && (write->arguments[5] & (RWF_DSYNC | RWF_SYNC)) != 0) return true;
  int flags = fcntl(write->descriptor, F_GETFL);
  return flags != -1 && (flags & O_DSYNC) != 0;
}

int archivekit_trap_receive(int listener, struct archivekit_call *call) {
  struct seccomp_notif notice = {0};
  if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) != 0) return -1;
  const struct trapped *kind = trapped;
  while (kind->number != notice.data.nr) kind++;

  call->id = notice.id;
  call->number = kind->number;
  for (int index = 0; index < 6; index++) call->arguments[index] = notice.data.args[index];
  call->name = kind->name;
  call->effect = kind->effect;
  call->descriptor = kind->descriptor_argument == NONE ? -1 : (int)call->arguments[kind->descriptor_argument];
  call->path = kind->path_argument == NONE ? NULL : (const char *)(uintptr_t)call->arguments[kind->path_argument];
  call->names_no_file = kind->descriptor_argument == NONE && kind->path_argument == NONE;
  call->is_synchronous = kind->effect == ARCHIVEKIT_WRITES && is_synchronous(call);
  if (kind->number == SYS_msync && (call->arguments[2] & MS_SYNC) == 0) call->effect = ARCHIVEKIT_LOOKS;
  return 0;
}

int archivekit_trap_resume(int listener, const struct archivekit_call *call) {
  struct seccomp_notif_resp response = {.id = call->id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  return ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

int archivekit_trap_answer(int listener, const struct archivekit_call *call, int64_t result, int error) {
  struct seccomp_notif_resp response = {.id = call->id, .val = result, .error = -error};
  return ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

int64_t archivekit_trap_write_half(const struct archivekit_call *call) {
  const size_t page_size = 4096;
  const void *bytes = (const void *)(uintptr_t)call->arguments[1];
  size_t count = call->arguments[2];
  if (count <= page_size) return 0;
  if (call->number == SYS_write) return write(call->descriptor, bytes, count / 2);
  if (call->number == SYS_pwrite64) return pwrite(call->descriptor, bytes, count / 2, (off_t)call->arguments[3]);
  return 0;
}

#else

static int unsupported(void) {
  errno = ENOSYS;
  return -1;
}

int archivekit_trap_install(void) { return unsupported(); }
int archivekit_trap_receive(int listener, struct archivekit_call *call) { return unsupported(); }
int archivekit_trap_resume(int listener, const struct archivekit_call *call) { return unsupported(); }
int archivekit_trap_answer(int listener, const struct archivekit_call *call, int64_t result, int error) {
  return unsupported();
}
int64_t archivekit_trap_write_half(const struct archivekit_call *call) { return unsupported(); }

#endif
