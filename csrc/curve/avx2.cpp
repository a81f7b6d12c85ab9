// The curve operations with AVX2, on four items at once, one in each 64-bit lane. The vector
// multiplier bounds the speed.
#include "curve/steps_in_lanes.h"

namespace lanes {
namespace {

// Multiplies the low 32 bits of each lane of a and b.
FW_INLINE Limb short_product(Limb a, Limb b) {
  return Limb(LimbVector(_mm256_mul_epu32(__m256i(a.lane), __m256i(b.lane))));
}

// A Column (see field25519_lanes.h) that splits each limb into halves, and multiplies two limbs
// with three 32-bit multiplications by Karatsuba's method.
struct HalvedColumn {
  static constexpr u64 HALF_MASK = (1 << 26) - 1;

  struct Factor {
    Limb low, high, sum;

    Factor() = default;
    FW_INLINE explicit Factor(Limb limb)
        : low(limb & HALF_MASK), high(limb >> 26), sum(low + high) {}
  };

  Limb lows = 0, highs = 0, sums = 0;

  FW_INLINE void add(const Factor& a, const Factor& b) {
    lows += short_product(a.low, b.low);
    highs += short_product(a.high, b.high);
    sums += short_product(a.sum, b.sum);
  }
  FW_INLINE void twice() { lows += lows, highs += highs, sums += sums; }

  FW_INLINE Limb middle() const { return sums - lows - highs; }
  FW_INLINE Limb low() const { return lows + ((middle() & HALF_MASK) << 26); }
  FW_INLINE Limb high() const { return highs + (middle() >> 26); }
};

}  // namespace
}  // namespace lanes

const curve::InstructionSet curve::AVX2 = lanes::instruction_set<lanes::HalvedColumn>("avx2", 3);
