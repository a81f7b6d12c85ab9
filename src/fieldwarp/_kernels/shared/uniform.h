// Integers in a range, from a fixed number of random bits, so that a stream of them can be sought.
#pragma once
#include "shared/base.h"

namespace uniform {

constexpr int DRAW_WORDS = 4;

// Stores low + floor(draw (most + 1) / 2^128), where the draw is little-endian, in `width` bytes.
FW_INLINE void store(u8* out, int width, const u32* draw, u64 low, u64 most) {
  u64 carry = 0;
  FW_UNROLL
  for (int i = 0; i < DRAW_WORDS; i++) {
    const u64 word = draw[i], lower = word * u32(most) + word + u32(carry);
    carry = word * (most >> 32) + (carry >> 32) + (lower >> 32);
  }
  for (int i = 0; i < width; i++) out[i] = (low + carry) >> 8 * i;
}

}  // namespace uniform
