// PTX arithmetic on the two 16-bit floats of a word.
#pragma once
#include "shared/base.h"

// Returns a b + c in each half, rounded once to the nearest. Subnormal numbers are kept.
FW_INLINE u32 multiply_add_halves(u32 a, u32 b, u32 c) {
  u32 sum;
  asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(sum) : "r"(a), "r"(b), "r"(c));
  return sum;
}
