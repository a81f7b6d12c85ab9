// The distance search in NEON, which counts the bits of each byte in one instruction.
#include <arm_neon.h>

#include "codes/distance/trials.h"

namespace distance {
namespace {

struct Neon {
  typedef u32 Vector __attribute__((vector_size(16)));
  static constexpr int GROUP = 2;

  static FW_INLINE Vector ones(Vector x) {
    return Vector(vpaddlq_u16(vpaddlq_u8(vcntq_u8(uint8x16_t(x)))));
  }

  static FW_INLINE bool any_negative(Vector x) { return greatest(x) >> 31; }

  static FW_INLINE u32 greatest(Vector x) { return vmaxvq_u32(uint32x4_t(x)); }

  static FW_INLINE Vector look_up(Vector table, Vector picks) {
    const Vector bytes = (picks & 3) * 0x04040404 + 0x03020100;
    return Vector(vqtbl1q_u8(uint8x16_t(table), uint8x16_t(bytes)));
  }
};

}  // namespace

const Kernels NEON = KERNELS<Neon>;

}  // namespace distance
