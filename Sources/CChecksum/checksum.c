// CRC-32C, with the processor's CRC instruction where there is one. This is written in C because Swift cannot enable
// that instruction for a single function, and keep a fallback for processors that lack it.
#include "checksum.h"

#include <string.h>

// Multiplies a polynomial by x, modulo the CRC-32C polynomial. The highest bit is the coefficient of x^0, so this
// shifts to the right.
static uint32_t times_x(uint32_t value) { return (value >> 1) ^ (value & 1 ? 0x82F63B78u : 0); }

// The fallback without a CRC instruction. It processes four bits at a time.
static uint32_t update_portably(uint32_t state, const uint8_t *bytes, size_t count) {
  // Entry i is the result of applying times_x to i four times.
  static const uint32_t table[16] = {
      0x00000000, 0x105EC76F, 0x20BD8EDE, 0x30E349B1, 0x417B1DBC, 0x5125DAD3, 0x61C69362, 0x7198540D,
      0x82F63B78, 0x92A8FC17, 0xA24BB5A6, 0xB21572C9, 0xC38D26C4, 0xD3D3E1AB, 0xE330A81A, 0xF36E6F75,
  };
  for (size_t index = 0; index < count; index++) {
    state ^= bytes[index];
    state = (state >> 4) ^ table[state & 15];
    state = (state >> 4) ^ table[state & 15];
  }
  return state;
}

#if defined(__x86_64__)
#define ACCELERATED __attribute__((target("sse4.2")))
#define IS_ACCELERATED __builtin_cpu_supports("sse4.2")
#define ADD_WORD __builtin_ia32_crc32di
#define ADD_BYTE __builtin_ia32_crc32qi
#elif defined(__ARM_FEATURE_CRC32) && defined(__AARCH64EL__)
#define ACCELERATED
#define IS_ACCELERATED 1
#define ADD_WORD __builtin_arm_crc32cd
#define ADD_BYTE __builtin_arm_crc32cb
#endif

#ifdef ACCELERATED
// Long inputs are processed in blocks of this many bytes, called lanes, three at a time.
enum { lane_size = 16384 };

static uint64_t word_at(const uint8_t *bytes) {
  uint64_t word;
  memcpy(&word, bytes, sizeof word);
  return word;
}

// Returns what a CRC state becomes after lane_size zero bytes, which is its product with x^(8 * lane_size). XORing that
// with the next lane's own CRC, started from zero, gives the state after both lanes.
static uint32_t skip_lane(uint32_t state) {
  const uint32_t factor = 0xBF455269;
  uint32_t product = 0;
  for (uint32_t bit = 1u << 31; bit != 0; bit >>= 1) {
    if (factor & bit) product ^= state;
    state = times_x(state);
  }
  return product;
}

ACCELERATED static uint32_t update_quickly(uint32_t state, const uint8_t *bytes, size_t count) {
  // The CRC instruction takes three cycles, but an independent one can start in every cycle. So compute the CRCs of
  // three lanes in parallel, and then combine them.
  for (; count >= 3 * lane_size; bytes += 3 * lane_size, count -= 3 * lane_size) {
    uint64_t first = state, second = 0, third = 0;
    for (size_t offset = 0; offset < lane_size; offset += 8) {
      first = ADD_WORD(first, word_at(bytes + offset));
      second = ADD_WORD(second, word_at(bytes + lane_size + offset));
      third = ADD_WORD(third, word_at(bytes + 2 * lane_size + offset));
    }
    state = skip_lane(skip_lane((uint32_t)first) ^ (uint32_t)second) ^ (uint32_t)third;
  }
  for (; count >= 8; bytes += 8, count -= 8) state = (uint32_t)ADD_WORD(state, word_at(bytes));
  for (; count > 0; bytes++, count--) state = ADD_BYTE(state, *bytes);
  return state;
}
#endif

uint32_t archivekit_crc32c(uint32_t checksum, const void *bytes, size_t count) {
#ifdef ACCELERATED
  if (IS_ACCELERATED) return ~update_quickly(~checksum, bytes, count);
#endif
  return ~update_portably(~checksum, bytes, count);
}
