// Stops a thread at each of its system calls on files, until another thread lets the call go on or answers it.
// It needs seccomp's user notification, and so Linux 5.5 or later. Elsewhere each function fails with ENOSYS.
#include <stdbool.h>
#include <stdint.h>

// What a call does, as far as the checks tell calls apart.
enum archivekit_effect {
  ARCHIVEKIT_LOOKS,     // Reads, lists, examines or locks.
  ARCHIVEKIT_CHANGES,   // May create, rename, remove or resize.
  ARCHIVEKIT_WRITES,    // Writes bytes through a descriptor.
  ARCHIVEKIT_SYNCS,     // Syncs one file or directory.
  ARCHIVEKIT_SYNCS_ALL, // Syncs a whole volume.
  ARCHIVEKIT_SYNCS_MAP, // Syncs mapped memory.
};

struct archivekit_call {
  uint64_t id;
  int number;
  uint64_t arguments[6];
  const char *name;
  enum archivekit_effect effect;
  // Whether it is a write that returns only when it is on disk.
  bool is_synchronous;
  bool names_no_file;
  // The file's descriptor, or that of the directory at which `path` starts. Negative for the working directory.
  int descriptor;
  // Null if the call names no path. It is valid until the call goes on.
  const char *path;
};

// Traps the calling thread, and the threads that it starts later, for good. Returns a descriptor to listen on, or -1.
int archivekit_trap_install(void);

// Waits for the next call. This and the functions below are for a thread of the same process that is not trapped.
int archivekit_trap_receive(int listener, struct archivekit_call *call);

// Lets the kernel carry out the call.
int archivekit_trap_resume(int listener, const struct archivekit_call *call);

// Ends the call without carrying it out: with an errno, or if that is zero, with a result.
int archivekit_trap_answer(int listener, const struct archivekit_call *call, int64_t result, int error);

// Writes the first half of a long write or pwrite. Returns how many bytes that was, or 0 for any other call.
int64_t archivekit_trap_write_half(const struct archivekit_call *call);

// Has the system kill this process when the thread that started it ends. Outside Linux it does nothing.
void archivekit_end_with_parent(void);
