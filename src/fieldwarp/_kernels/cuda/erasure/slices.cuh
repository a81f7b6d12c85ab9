// 32 elements of GF(2^8) in eight words: as bytes, or sliced, with one bit of each in every word.
#pragma once
#include "shared/shard_fields.h"

namespace erasure {

struct Slices {
  u32 word[8];

  // Goes from either form to the other: bit j of a byte of word i becomes bit i of it in word j.
  FW_INLINE void transpose() {
    FW_UNROLL
    for (int apart = 1; apart < 8; apart *= 2) {
      const u32 kept = apart == 1 ? 0x55555555 : apart == 2 ? 0x33333333 : 0x0F0F0F0F;
      FW_UNROLL
      for (int i = 0; i < 8; i++)
        if (!(i & apart)) {
          const u32 swapped = (word[i] >> apart ^ word[i + apart]) & kept;
          word[i] ^= swapped << apart, word[i + apart] ^= swapped;
        }
    }
  }
};

}  // namespace erasure
