// GF(2^8) arithmetic on the four bytes of a word at once, without tables or branches.
// Bit i of an element is the coefficient of x^i; `polynomial` may include its x^8 term.
#pragma once
#include "shared/base.h"

namespace gf256 {

constexpr u32 EACH_BYTE = 0x01010101;

FW_INLINE constexpr u32 times_x(u32 a, u32 polynomial) {
  return (a & 0x7F7F7F7F) << 1 ^ (a >> 7 & EACH_BYTE) * (polynomial & 0xFF);
}

FW_INLINE constexpr u32 multiply(u32 a, u32 b, u32 polynomial) {
  u32 product = 0;
  FW_UNROLL
  for (int bit = 7; bit >= 0; bit--)
    product = times_x(product, polynomial) ^ (a & (b >> bit & EACH_BYTE) * 0xFF);
  return product;
}

// a^254, which takes zero to zero.
FW_INLINE constexpr u32 invert(u32 a, u32 polynomial) {
  u32 inverse = EACH_BYTE;
  for (int bit = 1; bit < 8; bit++) {
    a = multiply(a, a, polynomial);
    inverse = multiply(inverse, a, polynomial);
  }
  return inverse;
}

}  // namespace gf256
