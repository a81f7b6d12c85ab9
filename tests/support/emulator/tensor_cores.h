// One thread's share of a warp's product of 16 lines with some more, for the twins of mma and
// wgmma.
#pragma once
#include "shared/base.h"

namespace emulator {

// Most of a product's time goes here, and none of it is a kernel's own code, so it is vectorised.
template <bool OF_BYTES>
__attribute__((noinline, optimize("O2,tree-vectorize"), no_sanitize("undefined"))) void add_product(
    u32* counts, const u8* a, const u8* b, int lines = 256) {
  // A line is 32 bytes, in halves that are 128 apart.
  const int lane = threadIdx.x % 32;
  for (int half = 0; half < 2; half++) {
    u64 row[4], column[4];
    const u8* from = a + half * 256 + lane / 4 * 16;
    __builtin_memcpy(row, from, 16), __builtin_memcpy(row + 2, from + 128, 16);
    if (!(row[0] | row[1] | row[2] | row[3])) continue;
    for (int i = 0; i < lines / 4; i++) {
      from = b + i / 2 * 256 + (lane % 4 * 2 + i % 2) * 16;
      __builtin_memcpy(column, from, 16), __builtin_memcpy(column + 2, from + 128, 16);
      u32 sum = 0;
      if (OF_BYTES) {
        for (int k = 0; k < 32; k++)
          sum += reinterpret_cast<u8*>(row)[k] * reinterpret_cast<u8*>(column)[k];
      } else {
#pragma GCC unroll 4
        for (int k = 0; k < 4; k++) sum += __builtin_popcountll(row[k] & column[k]);
      }
      counts[i / 2 * 4 + 2 * half + i % 2] += sum;
    }
  }
}

}  // namespace emulator
