// Choices on secret values, made with masks: no branch and no address depends on them.
#pragma once
#include "shared/base.h"

// All ones if `bit` is 1, zero if it is 0.
FW_INLINE u32 mask_of(u32 bit) {
  u32 mask = -bit;
#ifndef __CUDACC__
  asm("" : "+r"(mask));  // Hides the two possible values, so the optimiser cannot branch on them.
#endif
  return mask;
}

// Both arguments are below 2^31.
FW_INLINE u32 mask_if_equal(u32 a, u32 b) { return mask_of(((a ^ b) - 1) >> 31); }

template <class Word>
FW_INLINE Word choose(u32 mask, Word if_set, Word if_clear) {
  return if_clear ^ ((if_set ^ if_clear) & Word(int(mask)));
}

// Zeroes an object even if it is never read again.
template <class T>
FW_INLINE void wipe(T& secret) {
#ifdef __CUDACC__
  secret = T{};  // Only used on global memory, where the compiler must keep every store.
#else
  __builtin_memset(static_cast<void*>(&secret), 0, sizeof secret);
  asm volatile("" : : "r"(&secret) : "memory");
#endif
}
