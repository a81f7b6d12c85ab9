// Arithmetic modulo an odd prime below 2^31, by Montgomery's reduction. Elements stay in their
// ordinary form, from 0 to p - 1; only a constant factor is scaled by 2^32.
#pragma once
#include "shared/base.h"

namespace gfp {

struct Modulus {
  u32 p, inverse, square;  // The last two are p^-1 modulo 2^32, and 2^64 modulo p.

  // This holds a constant times 2^32, and that times p^-1 modulo 2^32.
  struct Factor {
    u32 scaled, quotient;
  };

  FW_INLINE constexpr u32 subtract(u32 a, u32 b) const { return smaller(a - b, a - b + p); }
  FW_INLINE constexpr u32 add(u32 a, u32 b) const { return smaller(a + b, a + b - p); }

  // `x` may be any word.
  FW_INLINE constexpr u32 times(Factor factor, u32 x) const {
    return subtract(u64(factor.scaled) * x >> 32, u64(factor.quotient * x) * p >> 32);
  }

  FW_INLINE constexpr Factor factor(u32 constant) const {
    return from_scaled(times(from_scaled(square), constant));
  }

  FW_INLINE constexpr u32 multiply(u32 a, u32 b) const { return times(factor(b), a); }

  FW_INLINE constexpr u32 power(u32 a, u32 exponent) const {
    Factor squares = factor(a);
    u32 result = 1;
    for (; exponent; exponent /= 2) {
      // With no branch between them, the two products overlap.
      const u32 product = times(squares, result);
      result = exponent & 1 ? product : result;
      squares = from_scaled(times(squares, squares.scaled));
    }
    return result;
  }

  // Takes zero to zero.
  FW_INLINE constexpr u32 invert(u32 a) const { return power(a, p - 2); }

  FW_INLINE constexpr Factor from_scaled(u32 scaled) const { return {scaled, scaled * inverse}; }
};

}  // namespace gfp
