#pragma once
#include "shared/base.h"

// As __byte_perm, which spends an instruction on clearing the top bit of each selector's nibble.
// Here those bits must be clear already.
FW_INLINE u32 select_bytes(u32 low, u32 high, u32 selectors) {
  u32 selected;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(selected) : "r"(low), "r"(high), "r"(selectors));
  return selected;
}
