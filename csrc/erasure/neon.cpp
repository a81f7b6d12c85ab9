// The kernels of erasure codes in NEON, on 16-byte vectors.
#include <arm_neon.h>

#include "erasure/kernels.h"

namespace erasure {
namespace {

struct Neon : field::Vectors<16> {
  static constexpr int VECTORS_AT_ONCE = 4;

  static FW_INLINE Vector look_up(Vector table, Vector indices) {
    return Vector(vqtbl1q_u8(uint8x16_t(table), uint8x16_t(indices)));
  }
};

}  // namespace

const InstructionSet NEON = instruction_set<ByShuffles<Neon>>("neon");

}  // namespace erasure
