// Intercepts a thread's system calls on files, so that the conformance suite can observe them and inject faults. The
// trapped thread stops at each call, until another thread resumes the call or supplies its result.
//
// This needs seccomp's user notification, and so Linux 5.5 or later. Elsewhere, the archivekit_trap functions fail with
// ENOSYS. Those that return an int report failure by returning -1 and setting errno.
#include <stdbool.h>
#include <stdint.h>

// What a system call does to files, in as much detail as the conformance checks need.
enum archivekit_effect {
  ARCHIVEKIT_LOOKS,     // Reads, lists, examines or locks.
  ARCHIVEKIT_CHANGES,   // May create, rename, remove or resize.
  ARCHIVEKIT_WRITES,    // Writes bytes through a descriptor.
  ARCHIVEKIT_SYNCS,     // Syncs one file or directory.
  ARCHIVEKIT_SYNCS_ALL, // Syncs a whole volume.
  ARCHIVEKIT_SYNCS_MAP, // Syncs mapped memory.
};

// A system call at which a trapped thread is waiting.
struct archivekit_call {
  // The kernel's identifier for this pending call.
  uint64_t id;
  // The system call's number, such as SYS_write.
  int number;
  uint64_t arguments[6];
  const char *name;
  enum archivekit_effect effect;
  // Whether the call is a write that returns only once its bytes are on disk.
  bool is_synchronous;
  // Whether the call takes neither a descriptor nor a path, like sync and msync.
  bool names_no_file;
  // The file's descriptor, or that of the directory to which `path` is relative. It is negative if `path` is relative
  // to the working directory, or the call names no file.
  int descriptor;
  // The call's path argument, or null if it has none. The pointer is valid until the call is resumed or answered.
  const char *path;
};

// Traps the calling thread, and any threads that it starts later. This cannot be undone. Returns the descriptor to pass
// as `listener` below, or -1.
int archivekit_trap_install(void);

// Waits for the next trapped call, and describes it in `call`. Call this and the three functions below from a thread of
// the same process that is not trapped.
int archivekit_trap_receive(int listener, struct archivekit_call *call);

// Lets the kernel carry out the call.
int archivekit_trap_resume(int listener, const struct archivekit_call *call);

// Ends the call without carrying it out. The call fails with the errno `error`, or returns `result` if `error` is zero.
int archivekit_trap_answer(int listener, const struct archivekit_call *call, int64_t result, int error);

// Simulates a partial write, by writing the first half of the bytes of a write or pwrite of more than 4,096 bytes.
// Returns the number of bytes written, -1 if writing fails, or 0 for any other call. The call still has to be answered.
int64_t archivekit_trap_write_half(const struct archivekit_call *call);

// Asks the kernel to kill this process when the thread that started it ends. Outside Linux, this does nothing.
void archivekit_end_with_parent(void);
