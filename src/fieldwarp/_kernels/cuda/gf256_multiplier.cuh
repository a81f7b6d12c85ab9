// Four GF(2^8) elements times a constant in five instructions. The product is linear, so it is the
// sum of look-ups on 3 + 3 + 2 bits of each element, and a byte permutation does four of those.
#pragma once
#include "shared/base.h"

namespace gf256 {

// The three bit fields of each byte of a word, as the selectors of byte permutations.
struct Digits {
  u32 low, middle, high;

  FW_INLINE explicit Digits(u32 elements) {
    // Packing bytes into nibbles exchanges the middle two, so they are exchanged beforehand.
    const u32 word = __byte_perm(elements, 0, 0x3120);
    const auto pack = [](u32 fields) { return fields | fields >> 12; };
    low = pack(word & 0x07070707);
    middle = pack(word >> 3 & 0x07070707);
    high = pack(word >> 6 & 0x03030303);
  }
};

// A constant's products with each value of the three fields. A field has a table of 256 of these.
struct alignas(16) Multiplier {
  u32 low[2], middle[2], high;
  u32 inverse;  // Of the constant.

  FW_INLINE u32 times(const Digits& digits) const {
    return __byte_perm(low[0], low[1], digits.low) ^
           __byte_perm(middle[0], middle[1], digits.middle) ^ __byte_perm(high, 0, digits.high);
  }
};

}  // namespace gf256
