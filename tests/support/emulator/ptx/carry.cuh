// The host twin of the kernels' ptx/carry.cuh. Fibers never switch within a chain.
#pragma once
#include "shared/base.h"

inline u32 carry_flag;

inline u32 keep_carry(u64 wide) {
  carry_flag = wide >> 32 & 1;
  return wide;
}

inline u32 add_cc(u32 a, u32 b) { return keep_carry(u64(a) + b); }
inline u32 addc_cc(u32 a, u32 b) { return keep_carry(u64(a) + b + carry_flag); }
inline u32 addc(u32 a, u32 b) { return a + b + carry_flag; }
inline u32 sub_cc(u32 a, u32 b) { return keep_carry(u64(a) - b); }
inline u32 subc_cc(u32 a, u32 b) { return keep_carry(u64(a) - b - carry_flag); }
inline u32 subc(u32 a, u32 b) { return a - b - carry_flag; }
inline u32 mad_lo_cc(u32 a, u32 b, u32 c) { return add_cc(a * b, c); }
inline u32 madc_lo_cc(u32 a, u32 b, u32 c) { return addc_cc(a * b, c); }
inline u32 madc_hi_cc(u32 a, u32 b, u32 c) { return addc_cc(u64(a) * b >> 32, c); }
inline u64 mul_wide(u32 a, u32 b) { return u64(a) * b; }
