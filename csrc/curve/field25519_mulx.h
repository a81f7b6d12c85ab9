// Integers modulo 2^255 - 19 in four full limbs, for x86 with BMI2. An element is any value below
// 2^256, so its weight (see shared/curve/field.h) does not matter.
//
// The carry chains are assembly, since compilers break them up. They hold no branch.
#pragma once
#include "curve/field25519.h"

namespace curve {
namespace {

struct Field64 {
  u64 limb[4];

  static FW_INLINE Field64 from(const Words256& value) {
    return {{value.pair(0), value.pair(1), value.pair(2), value.pair(3)}};
  }

  FW_INLINE Words256 canonical() const {
    Words256 value;
    for (int i = 0; i < 4; i++) value.set_pair(i, limb[i]);
    return Field51::from(value).canonical();
  }

  static FW_INLINE Field64 choose(u32 mask, const Field64& if_set, const Field64& if_clear) {
    Field64 chosen = if_clear;
    asm("test %4, %4\n cmovnz %5, %0\n cmovnz %6, %1\n cmovnz %7, %2\n cmovnz %8, %3"
        : "+&r"(chosen.limb[0]), "+&r"(chosen.limb[1]), "+&r"(chosen.limb[2]), "+&r"(chosen.limb[3])
        : "r"(mask), "rm"(if_set.limb[0]), "rm"(if_set.limb[1]), "rm"(if_set.limb[2]),
          "rm"(if_set.limb[3])
        : "cc");
    return chosen;
  }

  // A carry out of the top is worth 38. If adding that carries again, the lowest limb is small.
  // clang-format off
#define FW_WRAPPING(FIRST, NEXT)                                                           \
  Field64 r = *this;                                                                       \
  u64 wrap;                                                                                \
  asm(FIRST " %5, %0\n" NEXT " %6, %1\n" NEXT " %7, %2\n" NEXT " %8, %3\n"                 \
      "sbb %4, %4\n and $38, %4\n"                                                         \
      FIRST " %4, %0\n" NEXT " $0, %1\n" NEXT " $0, %2\n" NEXT " $0, %3\n"                 \
      "sbb %4, %4\n and $38, %4\n"                                                         \
      FIRST " %4, %0"                                                                      \
      : "+&r"(r.limb[0]), "+&r"(r.limb[1]), "+&r"(r.limb[2]), "+&r"(r.limb[3]), "=r"(wrap) \
      : "rm"(other.limb[0]), "rm"(other.limb[1]), "rm"(other.limb[2]), "rm"(other.limb[3]) \
      : "cc");                                                                             \
  return r
  // clang-format on
  FW_INLINE Field64 operator+(const Field64& other) const { FW_WRAPPING("add", "adc"); }
  FW_INLINE Field64 operator-(const Field64& other) const { FW_WRAPPING("sub", "sbb"); }
#undef FW_WRAPPING

  FW_INLINE Field64 operator*(const Field64& other) const {
    u64 low[4];
    Row sum = other.times(limb[0]);
    FW_UNROLL
    for (int i = 1; i < 4; i++)
      low[i - 1] = sum.limb[0], sum = other.times(limb[i]).plus(sum.upper());
    low[3] = sum.limb[0];
    return folded({{low[0], low[1], low[2], low[3]}}, sum.upper());
  }

  FW_INLINE Field64 square() const {
    u64 w[8], low;
    // These are the products of different limbs, doubled.
    asm("mov %[a0], %%rdx\n"
        "mulx %[a1], %[w1], %[w2]\n"
        "mulx %[a2], %[low], %[w3]\n add %[low], %[w2]\n"
        "mulx %[a3], %[low], %[w4]\n adc %[low], %[w3]\n"
        "mov %[a3], %%rdx\n"
        "mulx %[a1], %[low], %[w5]\n adc %[low], %[w4]\n"
        "mulx %[a2], %[low], %[w6]\n adc %[low], %[w5]\n adc $0, %[w6]\n"
        "mov %[a1], %%rdx\n"
        "mulx %[a2], %[low], %[w7]\n"
        "add %[low], %[w3]\n adc %[w7], %[w4]\n adc $0, %[w5]\n adc $0, %[w6]\n"
        "xor %k[w7], %k[w7]\n"
        "add %[w1], %[w1]\n adc %[w2], %[w2]\n adc %[w3], %[w3]\n adc %[w4], %[w4]\n"
        "adc %[w5], %[w5]\n adc %[w6], %[w6]\n adc %[w7], %[w7]\n"
        // Each limb's own square is added to them.
        "mov %[a0], %%rdx\n mulx %%rdx, %[w0], %%rdx\n add %%rdx, %[w1]\n"
        "mov %[a1], %%rdx\n mulx %%rdx, %[low], %%rdx\n adc %[low], %[w2]\n adc %%rdx, %[w3]\n"
        "mov %[a2], %%rdx\n mulx %%rdx, %[low], %%rdx\n adc %[low], %[w4]\n adc %%rdx, %[w5]\n"
        "mov %[a3], %%rdx\n mulx %%rdx, %[low], %%rdx\n adc %[low], %[w6]\n adc %%rdx, %[w7]"
        : [w0] "=&r"(w[0]), [w1] "=&r"(w[1]), [w2] "=&r"(w[2]), [w3] "=&r"(w[3]), [w4] "=&r"(w[4]),
          [w5] "=&r"(w[5]), [w6] "=&r"(w[6]), [w7] "=&r"(w[7]), [low] "=&r"(low)
        : [a0] "rm"(limb[0]), [a1] "rm"(limb[1]), [a2] "rm"(limb[2]), [a3] "rm"(limb[3])
        : "rdx", "cc");
    return folded({{w[0], w[1], w[2], w[3]}}, {{w[4], w[5], w[6], w[7]}});
  }

  friend FW_INLINE Field64 times_small(const Field64& a, u32 factor) {
    return a.times(factor).wrapped();
  }

 private:
  // This is an integer of five limbs.
  struct Row {
    u64 limb[5];

    FW_INLINE Field64 upper() const { return {{limb[1], limb[2], limb[3], limb[4]}}; }

    FW_INLINE Row plus(const Field64& other) const {
      Row r = *this;
      asm("add %5, %0\n adc %6, %1\n adc %7, %2\n adc %8, %3\n adc $0, %4"
          : "+&r"(r.limb[0]), "+&r"(r.limb[1]), "+&r"(r.limb[2]), "+&r"(r.limb[3]), "+r"(r.limb[4])
          : "rm"(other.limb[0]), "rm"(other.limb[1]), "rm"(other.limb[2]), "rm"(other.limb[3])
          : "cc");
      return r;
    }

    // Each 2^255 is worth 19. The top limb is below 2^58.
    FW_INLINE Field64 wrapped() const {
      Field64 r = {{limb[0], limb[1], limb[2], limb[3] << 1 >> 1}};
      asm("add %4, %0\n adc $0, %1\n adc $0, %2\n adc $0, %3"
          : "+r"(r.limb[0]), "+r"(r.limb[1]), "+r"(r.limb[2]), "+r"(r.limb[3])
          : "r"(19 * (2 * limb[4] + (limb[3] >> 63)))
          : "cc");
      return r;
    }
  };

  FW_INLINE Row times(u64 factor) const {
    Row r;
    u64 low;
    asm("mulx %6, %0, %1\n"
        "mulx %7, %5, %2\n add %5, %1\n"
        "mulx %8, %5, %3\n adc %5, %2\n"
        "mulx %9, %5, %4\n adc %5, %3\n adc $0, %4"
        : "=&r"(r.limb[0]), "=&r"(r.limb[1]), "=&r"(r.limb[2]), "=&r"(r.limb[3]), "=r"(r.limb[4]),
          "=&r"(low)
        : "rm"(limb[0]), "rm"(limb[1]), "rm"(limb[2]), "rm"(limb[3]), "d"(factor)
        : "cc");
    return r;
  }

  static FW_INLINE Field64 folded(const Field64& low, const Field64& high) {
    return high.times(38).plus(low).wrapped();
  }
};

}  // namespace
}  // namespace curve
