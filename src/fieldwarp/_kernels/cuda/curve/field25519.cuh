// Integers modulo p = 2^255 - 19 in eight 32-bit limbs. Every operation takes any value below
// 2^256, and reduces with 2^256 = 38 modulo p. The 32 x 32 to 64-bit multiplier bounds the speed: a
// product uses it 72 times, and a square 44 times.
#pragma once
#include <ptx/carry.cuh>
#include "shared/constant_time.h"
#include "shared/words256.h"

// On Hopper, inlined products run a tenth faster than called ones. They take far longer to
// compile, so cards on which the gain has not been measured always call them.
template <bool INLINED>
struct alignas(16) Field32 {
  u32 limb[8];

  static FW_INLINE Field32 from(const Words256& value) {
    Field32 element;
    FW_UNROLL
    for (int i = 0; i < 8; i++) element.limb[i] = value.word[i];
    return element;
  }

  template <bool OTHER>
  FW_INLINE operator Field32<OTHER>() const {
    Field32<OTHER> element;
    FW_UNROLL
    for (int i = 0; i < 8; i++) element.limb[i] = limb[i];
    return element;
  }

  friend FW_INLINE Field32<true> inlined(const Field32& a) { return a; }

  FW_INLINE Words256 canonical() const {
    Field32 low = *this;
    low.fold_from_bit_255(0);  // It is now below 2 p, and at least p if adding 19 sets bit 255.
    Field32 less_p = low;
    less_p.add_small(19);
    const u32 too_large = mask_of(less_p.limb[7] >> 31);
    less_p.limb[7] &= 0x7FFFFFFF;
    Words256 value;
    FW_UNROLL
    for (int i = 0; i < 8; i++) value.word[i] = ::choose(too_large, less_p.limb[i], low.limb[i]);
    return value;
  }

  static FW_INLINE Field32 choose(u32 mask, const Field32& if_set, Field32 if_clear) {
    FW_UNROLL
    for (int i = 0; i < 8; i++) if_clear.limb[i] = ::choose(mask, if_set.limb[i], if_clear.limb[i]);
    return if_clear;
  }

  FW_INLINE Field32 operator+(Field32 sum) const {
    sum.fold_from_bit_255(add_limbs<8>(sum.limb, limb));
    return sum;
  }

  // After a second borrow the value is at least 2^256 - 38, so there is no third.
  FW_INLINE Field32 operator-(const Field32& other) const {
    Field32 difference = *this;
    const u32 borrow = difference.subtract_limbs(other);
    difference.limb[0] -= difference.subtract_limbs({{borrow & 38}}) & 38;
    return difference;
  }

  FW_INLINE Field32 operator*(const Field32& other) const {
    return INLINES ? product(*this, other) : called_product(*this, other);
  }
  FW_INLINE Field32 square() const { return INLINES ? squared(*this) : called_square(*this); }

  // The factor is below 2^26.
  friend FW_INLINE Field32 times_small(const Field32& a, u32 factor) {
    const u32 zeros[8] = {};
    return folded(zeros, nullptr, a.limb, factor);
  }

 private:
  static constexpr bool INLINES = INLINED && __CUDA_ARCH__ == 900;

  FW_CALLED Field32 called_product(Field32 a, Field32 b) { return product(a, b); }
  FW_CALLED Field32 called_square(Field32 a) { return squared(a); }

  static FW_INLINE Field32 product(Field32 a, Field32 b) {
    u32 even[16] = {}, odd[16] = {};
    FW_UNROLL
    for (int i = 0; i < 8; i++) add_row(even, odd, a.limb, b.limb[i], i, 0);
    add_limbs<8>(even + 8, odd + 8);
    return folded(even, odd, even + 8, 38);
  }

  // Doubles the products of different limbs, and then adds the square of each limb.
  static FW_INLINE Field32 squared(Field32 a) {
    u32 even[16] = {}, odd[16] = {};
    FW_UNROLL
    for (int i = 0; i < 7; i++) add_row(even, odd, a.limb, a.limb[i], i, i + 1);
    add_limbs<15>(even + 1, odd + 1);
    FW_UNROLL
    for (int i = 15; i > 0; i--) even[i] = __funnelshift_l(even[i - 1], even[i], 1);
    FW_UNROLL
    for (int i = 0; i < 8; i++) {
      const u32 x = a.limb[i];
      even[2 * i] = i ? madc_lo_cc(x, x, even[2 * i]) : mad_lo_cc(x, x, 0);
      even[2 * i + 1] = madc_hi_cc(x, x, even[2 * i + 1]);
    }
    return folded(even, nullptr, even + 8, 38);
  }

  // Adds `other` to `sum`, and returns the carry.
  template <int LIMBS>
  static FW_INLINE u32 add_limbs(u32* sum, const u32* other) {
    sum[0] = add_cc(sum[0], other[0]);
    FW_UNROLL
    for (int i = 1; i < LIMBS; i++) sum[i] = addc_cc(sum[i], other[i]);
    return addc(0, 0);
  }

  // Subtracts `other`, and returns all ones after a borrow, or else zero.
  FW_INLINE u32 subtract_limbs(const Field32& other) {
    limb[0] = sub_cc(limb[0], other.limb[0]);
    FW_UNROLL
    for (int i = 1; i < 8; i++) limb[i] = subc_cc(limb[i], other.limb[i]);
    return subc(0, 0);
  }

  // Adds one word. The sum must stay below 2^256.
  FW_INLINE void add_small(u32 value) {
    const u32 other[8] = {value};
    add_limbs<8>(limb, other);
  }

  // Folds bit 255 and a ninth limb below 2^26 into the low bits. The result is below 2^255 + 2^32.
  FW_INLINE void fold_from_bit_255(u32 ninth) {
    const u32 excess = __funnelshift_l(limb[7], ninth, 1);
    limb[7] &= 0x7FFFFFFF;
    add_small(19 * excess);
  }

  // Adds b a[i] to the pair at sum[i], for i = first, first + 2 and so on, along one carry chain.
  static FW_INLINE void add_products(u32* sum, const u32* a, u32 b, int first) {
    FW_UNROLL
    for (int i = first; i < 8; i += 2) {
      sum[i] = i > first ? madc_lo_cc(a[i], b, sum[i]) : mad_lo_cc(a[i], b, sum[i]);
      sum[i + 1] = madc_hi_cc(a[i], b, sum[i + 1]);
    }
  }

  // Does the same for a `sum` of zeros, which takes no carries.
  static FW_INLINE void set_products(u32* sum, const u32* a, u32 b, int first) {
    FW_UNROLL
    for (int i = first; i < 8; i += 2) {
      const u64 wide = mul_wide(a[i], b);
      sum[i] = u32(wide), sum[i + 1] = wide >> 32;
    }
  }

  // Adds b 2^(32 row) times the limbs of `a` from `first` on. The rows come in order.
  //
  // A wide multiplication works on an aligned pair of registers, so the products that start on
  // even and on odd limbs are summed apart. The chain that ends in a[7] reaches a pair which holds
  // only the carries of two other chains, and so has no carry of its own.
  static FW_INLINE void add_row(u32* even, u32* odd, const u32* a, u32 b, int row, int first) {
    const int first_even = first + first % 2, first_odd = first | 1;
    if (row == 0) return set_products(even, a, b, first_even), set_products(odd, a, b, first_odd);
    add_products((row % 2 ? odd : even) + row, a, b, first_even);
    if (first_even < 8) even[row + 8] = addc(0, 0);
    add_products((row % 2 ? even : odd) + row, a, b, first_odd);
  }

  // Returns even + odd + factor high, for eight limbs of each and a factor below 2^26. `odd` is
  // null or begins with a zero. The top limb is summed first, so that its excess over 31 bits can
  // take the place of that zero, and one carry chain both merges and reduces.
  static FW_INLINE Field32 folded(const u32* even, const u32* odd, const u32* high, u32 factor) {
    Field32 sum;
    u32 other[9] = {};
    FW_UNROLL
    for (int i = 0; i < 8; i++) sum.limb[i] = even[i], other[i] = odd ? odd[i] : 0;
    odd ? add_products(other, high, factor, 1) : set_products(other, high, factor, 1);
    add_products(sum.limb, high, factor, 0);
    const u32 ninth = addc(other[8], 0), top = add_cc(sum.limb[7], other[7]);
    other[0] = 19 * __funnelshift_l(top, addc(ninth, 0), 1);
    sum.limb[7] = top & 0x7FFFFFFF, other[7] = 0;
    add_limbs<8>(sum.limb, other);
    return sum;
  }
};
