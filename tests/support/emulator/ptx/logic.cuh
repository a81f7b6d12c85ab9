// The host twin of the kernels' ptx/logic.cuh.
#pragma once
#include "shared/base.h"

__attribute__((noinline)) inline u32 by_truth_table(int truth, u32 a, u32 b, u32 c) {
  u32 result = 0;
  for (int row = 0; row < 8; row++)
    if (truth >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

template <int TRUTH>
u32 gate(u32 a, u32 b, u32 c) {
  return TRUTH == 0x96 ? a ^ b ^ c : by_truth_table(TRUTH, a, b, c);
}
