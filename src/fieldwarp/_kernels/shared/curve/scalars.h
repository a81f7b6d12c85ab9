// Integers modulo the order of the base point, L = 2^252 + 27742317777372353535851937790883648493.
#pragma once
#include "shared/constant_time.h"
#include "shared/words256.h"

namespace curve {

struct Words512 {
  Words256 low, high;
};

FW_INLINE Words256 group_order() {
  return {{0x5CF5D3ED, 0x5812631A, 0xA2F79CD6, 0x14DEF9DE, 0x00000000, 0x00000000, 0x00000000,
           0x10000000}};
}

// A multiple of 8 between 2^254 and 2^255 (RFC 7748, 5).
FW_INLINE Words256 clamped(Words256 scalar) {
  scalar.word[0] &= ~7u;
  scalar.word[7] = (scalar.word[7] & 0x3FFFFFFF) | 0x40000000;
  return scalar;
}

// Adds a b to `sum`, which is zero from word B on, and drops what does not fit.
template <int SUM, int A, int B>
FW_INLINE void add_product(u32 (&sum)[SUM], const u32 (&a)[A], const u32 (&b)[B]) {
  FW_UNROLL
  for (int i = 0; i < A; i++) {
    u64 carry = 0;
    FW_UNROLL
    for (int j = 0; j <= B; j++) {
      if (i + j >= SUM) break;
      if (j < B) carry += u64(a[i]) * b[j] + sum[i + j];
      sum[i + j] = carry, carry >>= 32;
    }
  }
}

// Modulo 2^256. Returns the borrow.
FW_INLINE u32 subtract(Words256& a, const Words256& b) {
  u32 borrow = 0;
  FW_UNROLL
  for (int i = 0; i < 8; i++) {
    const u64 difference = u64(a.word[i]) - b.word[i] - borrow;
    a.word[i] = difference, borrow = difference >> 63;
  }
  return borrow;
}

FW_INLINE bool is_reduced(Words256 scalar) { return subtract(scalar, group_order()); }

// By Barrett's method. The reciprocal is short of 2^512 / L by less than a quarter, and dropping
// seven words costs 2^-28, so the quotient is at most one too small.
FW_INLINE Words256 reduced(Words512 x) {
  const u32 reciprocal[9] = {0x0A2C131B, 0xED9CE5A3, 0x086329A7, 0x2106215D, 0xFFFFFFEB,
                             0xFFFFFFFF, 0xFFFFFFFF, 0xFFFFFFFF, 0x0000000F};
  u32 top[9] = {x.low.word[7]}, estimate[18] = {};
  Words256 quotient, multiple = {};
  FW_UNROLL
  for (int i = 0; i < 8; i++) top[i + 1] = x.high.word[i];
  add_product(estimate, top, reciprocal);
  FW_UNROLL
  for (int i = 0; i < 8; i++) quotient.word[i] = estimate[9 + i];
  add_product(multiple.word, quotient.word, group_order().word);
  subtract(x.low, multiple);
  Words256 less = x.low;
  const u32 was_reduced = mask_of(subtract(less, group_order()));
  FW_UNROLL
  for (int i = 0; i < 8; i++) less.word[i] = choose(was_reduced, x.low.word[i], less.word[i]);
  return less;
}

// a b + c, reduced.
FW_INLINE Words256 multiply_add(const Words256& a, const Words256& b, const Words256& c) {
  u32 sum[16] = {};
  FW_UNROLL
  for (int i = 0; i < 8; i++) sum[i] = c.word[i];
  add_product(sum, a.word, b.word);
  Words512 wide;
  FW_UNROLL
  for (int i = 0; i < 8; i++) wide.low.word[i] = sum[i], wide.high.word[i] = sum[8 + i];
  return reduced(wide);
}

}  // namespace curve
