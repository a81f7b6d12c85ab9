// The field kernels in NEON, on 16-byte vectors. Table look-ups bound the product in GF(2^m), and
// loads that in GF(2).
#include <arm_neon.h>

#include "field/kernels.h"

namespace field {
namespace {

struct Neon : Vectors<16> {
  static constexpr int REGISTERS = 32;

  static FW_INLINE Vector look_up(Vector table, Vector indices) {
    return Vector(vqtbl1q_u8(uint8x16_t(table), uint8x16_t(indices)));
  }

  static FW_INLINE Vector ones_in_bytes(Vector bits) { return Vector(vcntq_u8(uint8x16_t(bits))); }

  static FW_INLINE Longs sums_of_bytes(Vector bytes) {
    return Longs(vpaddlq_u32(vpaddlq_u16(vpaddlq_u8(uint8x16_t(bytes)))));
  }

  static FW_INLINE Vector multiply_high(Vector a, Vector b) {
    const uint64x2_t first = vmull_u32(vget_low_u32(uint32x4_t(a)), vget_low_u32(uint32x4_t(b)));
    const uint64x2_t second = vmull_high_u32(uint32x4_t(a), uint32x4_t(b));
    return Vector(vuzp2q_u32(uint32x4_t(first), uint32x4_t(second)));
  }

  static FW_INLINE Shorts multiply_high(Shorts a, Shorts b) {
    const uint32x4_t first = vmull_u16(vget_low_u16(uint16x8_t(a)), vget_low_u16(uint16x8_t(b)));
    const uint32x4_t second = vmull_high_u16(uint16x8_t(a), uint16x8_t(b));
    return Shorts(vuzp2q_u16(uint16x8_t(first), uint16x8_t(second)));
  }

  static FW_INLINE Vector add_pair_products(Vector sum, Vector a, Vector b) {
    const int32x4_t first = vmull_s16(vget_low_s16(int16x8_t(a)), vget_low_s16(int16x8_t(b)));
    return sum + Vector(vpaddq_s32(first, vmull_high_s16(int16x8_t(a), int16x8_t(b))));
  }

  static FW_INLINE Longs multiply_halves(Longs a, Longs b) {
    return Longs(vmull_u32(vmovn_u64(uint64x2_t(a)), vmovn_u64(uint64x2_t(b))));
  }
};

}  // namespace

const InstructionSet NEON = instruction_set<Neon, Gf2mByShuffles<Neon, 4, 4>>("neon");

}  // namespace field
