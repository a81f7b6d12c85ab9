// The PTX instruction that computes any function of three bits.
#pragma once
#include "shared/base.h"

// In each place, returns bit 4 a + 2 b + c of TRUTH. Unlike with operators, the compiler does not
// regroup a circuit of these.
template <int TRUTH>
FW_INLINE u32 gate(u32 a, u32 b, u32 c) {
  u32 result;
  asm("lop3.b32 %0, %1, %2, %3, %4;" : "=r"(result) : "r"(a), "r"(b), "r"(c), "n"(TRUTH));
  return result;
}
