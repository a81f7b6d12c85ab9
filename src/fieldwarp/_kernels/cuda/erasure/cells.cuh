// The arithmetic of the additive FFT, on 64 bytes of a shard in sliced form: 32 elements of
// GF(2^16), or 64 of GF(2^8). Each thread may have a factor of its own, and none needs a table.
//
// A product of bytes is one of polynomials whose coefficients are words. The multiplier takes each
// word times a bit of the factor, which leaves the logic unit only the sums, two at a time.
#pragma once
#include <ptx/bytes.cuh>
#include "erasure/slices.cuh"
#include "shared/gf2m.h"

namespace erasure {

// A polynomial with so many coefficients, not yet reduced.
template <int TERMS>
struct Unreduced {
  u32 word[TERMS];

  // Adds factor * x^SHIFT * slices.
  template <int SHIFT = 0>
  FW_INLINE void add_product(u32 factor, const Slices& slices) {
    FW_UNROLL
    for (int half = 0; half < 2; half++) {
      // This puts each of four bits into a byte.
      const u32 bits = (factor >> 4 * half & 0xF) * 0x00204081 & gf2m::EACH_BYTE;
      FW_UNROLL
      for (int i = 0; i < 4; i++) {
        const u32 bit = select_bytes(bits, 0, 0x4440 + i);
        FW_UNROLL
        for (int j = 0; j < 8; j++) word[SHIFT + 4 * half + i + j] ^= bit * slices.word[j];
      }
    }
  }

  // Reduces the first COUNT coefficients, and adds them to `sum`.
  template <int COUNT = TERMS>
  FW_INLINE void add_to(Slices& sum) {
    FW_UNROLL
    for (int i = COUNT - 1; i >= 8; i--) {
      FW_UNROLL
      for (int j = 0; j < 8; j++)
        if (POLYNOMIAL >> j & 1) word[i - 8 + j] ^= word[i];
    }
    FW_UNROLL
    for (int i = 0; i < 8; i++) sum.word[i] ^= word[i];
  }
};

struct Cell {
  Slices low, high;

  FW_INLINE u32& operator[](int i) { return (i < 8 ? low : high).word[i % 8]; }

  FW_INLINE void operator^=(Cell other) {
    FW_UNROLL
    for (int i = 0; i < 16; i++) (*this)[i] ^= other[i];
  }

  // Adds factor * x by Karatsuba's three products, of which a factor below 256 needs two.
  FW_INLINE void add_product(u32 factor, const Cell& x) {
    Unreduced<15> to_high = {};
    to_high.add_product(factor, x.low);
    Unreduced<15 + U_SQUARED_POWER> to_low = {};
    Slices both;
    FW_UNROLL
    for (int i = 0; i < 15; i++) to_low.word[i] = to_high.word[i];
    FW_UNROLL
    for (int i = 0; i < 8; i++) both.word[i] = x.low.word[i] ^ x.high.word[i];
    to_high.add_product(factor ^ factor >> 8, both);
    to_high.add_to(high);
    if (factor < 256) return to_low.add_to<15>(low);
    to_low.add_product<U_SQUARED_POWER>(factor >> 8, x.high);
    to_low.add_to(low);
  }

  FW_INLINE void scale(u32 factor) {
    if (factor == 1) return;
    Cell product = {};
    product.add_product(factor, *this);
    *this = product;
  }

  // Turns stored symbols of GF(2^16) into elements, or else elements into symbols.
  template <bool TO_ELEMENTS>
  FW_INLINE void convert() {
    constexpr SymbolMap MAP = TO_ELEMENTS ? cantor_basis() : cantor_basis().inverse();
    Cell image = {};
    FW_UNROLL
    for (int i = 0; i < 16; i++) {
      FW_UNROLL
      for (int j = 0; j < 16; j++)
        if (MAP.images[i] >> j & 1) image[j] ^= (*this)[i];
    }
    *this = image;
  }

  FW_INLINE void transpose() { low.transpose(), high.transpose(); }
};

}  // namespace erasure
