// Writes a public scalar k as a ratio of two integers of half its length, by Euclid's algorithm in
// Lehmer's form. The time depends on k.
#pragma once
#include "shared/curve/scalars.h"

namespace curve {

// Returns p a + q b modulo 2^256. The factors p and q must not have the same sign.
FW_INLINE Words256 combined(int p, const Words256& a, int q, const Words256& b) {
  Words256 sum;
  i64 carry = 0;
  FW_UNROLL
  for (int i = 0; i < 8; i++) {
    carry += i64(p) * a.word[i] + i64(q) * b.word[i];
    sum.word[i] = u32(carry), carry >>= 32;
  }
  return sum;
}

FW_INLINE int bit_length(u64 x) {
#ifdef __CUDACC__
  return 64 - __clzll(x);
#else
  return x ? 64 - __builtin_clzll(x) : 0;
#endif
}

// Returns the length in bits of the longer of a and b.
FW_INLINE int bit_length(const Words256& a, const Words256& b) {
  int length = 0;
  FW_UNROLL
  for (int i = 0; i < 4; i++)
    if (const u64 pair = a.pair(i) | b.pair(i)) length = 64 * i + bit_length(pair);
  return length;
}

// Returns the 64 bits of x from bit `first` on.
FW_INLINE u64 bits_from(Words256 x, int first) {
  FW_NO_UNROLL
  for (; first > 0; first -= 31) x.take_low(smaller(first, 31));
  return x.pair(0);
}

// A row of Euclid's algorithm: remainder = cofactor k modulo 8 L. The cofactor is signed.
struct EuclidRow {
  Words256 remainder, cofactor;
};

// The row of_a a + of_b b, with the same combination of the leading bits of the two remainders.
struct LeadingRow {
  u64 leading;
  int of_a, of_b;

  FW_INLINE bool is_odd(const EuclidRow& a, const EuclidRow& b) const {
    return (of_a * a.cofactor.word[0] + of_b * b.cofactor.word[0]) & 1;
  }
  FW_INLINE EuclidRow in_full(const EuclidRow& a, const EuclidRow& b) const {
    return {combined(of_a, a.remainder, of_b, b.remainder),
            combined(of_a, a.cofactor, of_b, b.cofactor)};
  }
};

// Takes the steps from the rows a and b that their leading 64 bits decide, and returns whether
// there were any. It stops where a further step would not make the row with an odd cofactor
// shorter.
//
// Leading bits of at least 2^33 keep the factors below 2^31. The bits that were cut off then change
// a remainder by less than a quarter, so it stays positive.
FW_INLINE bool advance(EuclidRow& a, EuclidRow& b) {
  const int cut = bit_length(a.remainder, b.remainder) - 64;
  LeadingRow x = {bits_from(a.remainder, cut), 1, 0}, y = {bits_from(b.remainder, cut), 0, 1};
  FW_NO_UNROLL
  while (y.leading) {
    if (bit_length((y.is_odd(a, b) ? y : x).leading) + bit_length(y.leading) + 2 * cut <= 256)
      break;
    const u64 quotient = x.leading / y.leading, rest = x.leading - quotient * y.leading;
    if (rest >> 33 == 0) break;
    const LeadingRow next = {rest, x.of_a - int(quotient) * y.of_a,
                             x.of_b - int(quotient) * y.of_b};
    x = y, y = next;
  }
  if (x.of_b == 0) return false;
  const EuclidRow next = y.in_full(a, b);
  a = x.in_full(a, b), b = next;
  return true;
}

// For k below L, returns u (`low`, in two's complement) and v (`high`) with u = v k modulo 8 L,
// such that v is odd, 0 < v < L and |u| < 2^254. Both are near 2^128, unless k meets a quotient
// of about 2^30, which ends the reduction early.
//
// Every step keeps remainder(a) |cofactor(b)| + remainder(b) |cofactor(a)| = 8 L, and leaves
// remainders above 2^96. So the cofactors stay below 2^160. They also stay coprime, so one is odd.
FW_CALLED Words512<u32> short_ratio(Words256 k) {
  EuclidRow a = {combined(8, group_order(), 0, k), {}}, b = {k, {{1}}};
  FW_NO_UNROLL
  while (advance(a, b)) continue;
  if (b.cofactor.word[0] & 1) a = b;
  const int sign = a.cofactor.word[7] >> 31 ? -1 : 1;
  return {combined(sign, a.remainder, 0, k), combined(sign, a.cofactor, 0, k)};
}

}  // namespace curve
