// A GF(2^8) product as 27 products of bit matrices, and the layout of those in memory.
//
// Three levels of Karatsuba give a b = sum over t of f_t(a) f_t(b) w_t. Each f_t is a sum of some
// of an element's bits; only the weights w_t depend on the field's polynomial.
//
// An operand is cut into tiles of lines: rows of A, columns of B. Memory holds, for each tile, each
// term and each step of 256 along the inner dimension, one slab of 32 bytes a line. That is the
// order and the form in which the tensor cores take them, so plain bulk copies load them.
#pragma once
#include "shared/base.h"

namespace gf256 {

constexpr int TERMS = 27, TILE_ROWS = 128, TILE_COLUMNS = 256, STEP = 256, LINE_BYTES = STEP / 8;

// f_t on eight bit planes. Each digit of t in base 3, from the highest, takes the low half of what
// is left, the high half, or their sum, for halves that are 1, 2 and 4 bits apart.
template <int DISTANCE = 1>
FW_INLINE u32 term_of(const u32* planes, int t, int place = TERMS / 3) {
  if constexpr (DISTANCE == 8) {
    return planes[0];
  } else {
    const int digit = t / place % 3;
    const u32 low = term_of<2 * DISTANCE>(planes, t, place / 3);
    const u32 high = term_of<2 * DISTANCE>(planes + DISTANCE, t, place / 3);
    return digit == 0 ? low : digit == 1 ? high : low ^ high;
  }
}

// Where a byte of a line lies in its slab.
FW_INLINE constexpr int slab_offset(int line, int byte) {
  return line / 8 * 256 + byte / 16 * 128 + line % 8 * 16 + byte % 16;
}

// Turns 32 elements into 8 bit planes, and back. Element 4 j + y is bit 8 y + j of each plane.
FW_INLINE void transpose_bits(u32* words) {
  FW_UNROLL
  for (int distance = 1; distance < 8; distance *= 2) {
    const u32 mask = distance == 1 ? 0x55555555 : distance == 2 ? 0x33333333 : 0x0F0F0F0F;
    FW_UNROLL
    for (int j = 0; j < 8; j++)
      if (!(j & distance)) {
        const u32 changed = (words[j] >> distance ^ words[j + distance]) & mask;
        words[j + distance] ^= changed;
        words[j] ^= changed << distance;
      }
  }
}

// The column of B's tile that a line holds. A lane gets the counts of lines 2 (lane % 4) and the
// next, of every 8. This order makes those 64 adjacent columns, as two sets of bit planes.
FW_INLINE constexpr int column_of_line(int line) {
  const int count = line / 8 * 2 + line % 2, bit = count % 32;
  return line / 2 % 4 * 64 + count / 32 * 32 + bit % 8 * 4 + bit / 8;
}

}  // namespace gf256
