// One thread's share of a warp's product of 16 lines with 256, for the twins of mma and wgmma.
#pragma once
#include <cstring>

#include "shared/base.h"

namespace emulator {

struct Line {
  u64 words[4];

  Line(const u8* cores, int line) {
    for (int half = 0; half < 2; half++)
      std::memcpy(words + 2 * half, cores + line / 8 * 256 + half * 128 + line % 8 * 16, 16);
  }

  bool is_zero() const { return !(words[0] | words[1] | words[2] | words[3]); }

  template <bool OF_BYTES>
  u32 dot(const Line& other) const {
    u32 sum = 0;
    if (other.is_zero()) return sum;
    for (int i = 0; i < 4; i++) {
      if (!OF_BYTES) sum += __builtin_popcountll(words[i] & other.words[i]);
      for (int bit = 0; OF_BYTES && bit < 64; bit += 8)
        sum += u8(words[i] >> bit) * u8(other.words[i] >> bit);
    }
    return sum;
  }
};

template <bool OF_BYTES>
void add_product(u32 (&counts)[128], const u8* a, const u8* b) {
  const int lane = threadIdx.x % 32;
  for (int half = 0; half < 2; half++) {
    const Line row(a, lane / 4 + 8 * half);
    for (int i = 0; i < 64 && !row.is_zero(); i++)
      counts[i / 2 * 4 + 2 * half + i % 2] +=
          row.dot<OF_BYTES>(Line(b, i / 2 * 8 + lane % 4 * 2 + i % 2));
  }
}

}  // namespace emulator
