// The curve operations with AVX-512 IFMA, on eight items at once, one in each 64-bit lane. The
// vector multiplier bounds the speed.
#include "curve/steps_in_lanes.h"

namespace lanes {
namespace {

// A Column (see field25519_lanes.h) built on IFMA's two instructions, which add the low or the high
// 52 bits of a product.
struct FusedColumn {
  using Factor = Limb;
  Limb lows = 0, highs = 0;

  FW_INLINE void add(Limb a, Limb b) {
    const __m512i x = __m512i(a.lane), y = __m512i(b.lane);
    lows.lane = LimbVector(_mm512_madd52lo_epu64(__m512i(lows.lane), x, y));
    highs.lane = LimbVector(_mm512_madd52hi_epu64(__m512i(highs.lane), x, y));
  }
  FW_INLINE void twice() { lows += lows, highs += highs; }

  FW_INLINE Limb low() const { return lows; }
  FW_INLINE Limb high() const { return highs; }
};

}  // namespace
}  // namespace lanes

const curve::InstructionSet curve::IFMA = lanes::instruction_set<lanes::FusedColumn>("ifma", 2);
