// PTX arithmetic with the carry flag. A name that ends in "_cc" sets the flag, and one with a "c"
// after the verb, such as addc, reads it.
//
// Each instruction is a statement of its own, so that no output can take the register of an input
// still to be read. They are volatile because chains that the compiler interleaves spill their
// flags.
#pragma once
#include "shared/base.h"

#define FW_CARRY_2(name, instruction)                                         \
  FW_INLINE u32 name(u32 a, u32 b) {                                          \
    u32 result;                                                               \
    asm volatile(instruction " %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b)); \
    return result;                                                            \
  }
#define FW_CARRY_3(name, instruction)                                                     \
  FW_INLINE u32 name(u32 a, u32 b, u32 c) {                                               \
    u32 result;                                                                           \
    asm volatile(instruction " %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c)); \
    return result;                                                                        \
  }

FW_CARRY_2(add_cc, "add.cc.u32")
FW_CARRY_2(addc_cc, "addc.cc.u32")
FW_CARRY_2(addc, "addc.u32")
FW_CARRY_2(sub_cc, "sub.cc.u32")
FW_CARRY_2(subc_cc, "subc.cc.u32")
FW_CARRY_2(subc, "subc.u32")
FW_CARRY_3(mad_lo_cc, "mad.lo.cc.u32")
FW_CARRY_3(madc_lo_cc, "madc.lo.cc.u32")
FW_CARRY_3(madc_hi_cc, "madc.hi.cc.u32")

// This touches no flag, but keeps its place among the chains, which then need fewer registers.
FW_INLINE u64 mul_wide(u32 a, u32 b) {
  u64 result;
  asm volatile("mul.wide.u32 %0, %1, %2;" : "=l"(result) : "r"(a), "r"(b));
  return result;
}
