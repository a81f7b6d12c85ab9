// The digits of two elements of GF(3^m) at once, for the thin product.
//
// The bits of a number below 1024 are a subnormal 16-bit float, so one multiply-add divides both
// halves of a word. That takes half as many instructions as dividing each element by itself.
#pragma once
#include <ptx/bytes.cuh>
#include <ptx/halves.cuh>
#include "linalg/arithmetic/gfpm.cuh"

namespace product::ternary {

constexpr u32 BOTH = 0x10001, MINUS = 0x8000, MINUS_THREE = MINUS | 0x4200;

// Returns the 16-bit float that is nearest to 1 / n.
FW_INLINE constexpr u32 reciprocal(u32 n) {
  int shift = 10;
  while ((1 << shift) / n < 1024) shift++;
  return ((24 - shift) << 10) + ((1 << shift) + n / 2) / n;
}

// Returns floor(a / N) in each half, in which a zero may be negative. N divides the odd number
// MOST. The multiply-add rounds to the nearest, so half of MOST goes in before it, and that half's
// quotient comes out.
template <u32 N, u32 MOST>
FW_INLINE u32 quotients(u32 pair) {
  constexpr u32 RECIPROCAL = reciprocal(N), EXCESS = (MOST / N + 1) / 2;
  return multiply_add_halves(pair + (MOST + 1) / 2 * BOTH, RECIPROCAL * BOTH,
                             (MINUS | EXCESS) * BOTH);
}

// This holds the four lowest digits of two elements, and their other six.
struct Digits {
  u32 lower, upper;

  static FW_INLINE Digits of(u32 pair) {
    constexpr float OF_81 = 0x1.948b10p-7f;  // This is 1 / 81, rounded up.
    const u32 upper = quotient(pair & 0xFFFF, OF_81) + (quotient(pair >> 16, OF_81) << 16);
    return {pair - 81 * upper, upper};
  }

  // Returns bytes that are congruent to digits 2 i and 2 i + 1 of each element in turn.
  FW_INLINE u32 word(int i) const {
    const auto joined = [](u32 even, u32 odd) { return select_bytes(even, odd, 0x6240); };
    if (i == 0) return joined(lower, quotients<3, 27>(lower));
    if (i == 1) return joined(quotients<9, 27>(lower), quotients<27, 27>(lower));
    if (i == 3) return joined(quotients<9, 243>(upper), quotients<27, 243>(upper));
    if (i == 4) return joined(quotients<81, 243>(upper), quotients<243, 243>(upper));
    // `upper` itself does not fit a byte.
    const u32 thirds = quotients<3, 243>(upper);
    return joined(multiply_add_halves(thirds, MINUS_THREE * BOTH, upper), thirds);
  }
};

}  // namespace product::ternary
