// The kernels of erasure codes for any processor, in 16-byte vectors without a shuffle: each bit of
// a byte becomes a mask, which selects that bit's image.
#include "erasure/kernels.h"

namespace erasure {
namespace {

struct Portable : field::Vectors<16> {
  static constexpr int VECTORS_AT_ONCE = 1;
  using Map = const ByteMap*;

  struct Operand {
    Vector masks[8];
  };

  static FW_INLINE Map map(const ByteMap& map) { return &map; }

  static FW_INLINE Operand operand(Vector bytes) {
    Operand operand;
    FW_UNROLL
    for (int bit = 0; bit < 8; bit++)
      operand.masks[bit] = Vector(field::VectorOf<signed char, BYTES>(bytes << (7 - bit)) < 0);
    return operand;
  }

  static FW_INLINE Vector add_image(Vector sum, Map map, const Operand& operand) {
    FW_UNROLL
    for (int bit = 0; bit < 8; bit++) sum ^= operand.masks[bit] & load(map->repeated[bit], BYTES);
    return sum;
  }
};

}  // namespace

const InstructionSet PORTABLE = instruction_set<Portable>("portable");

}  // namespace erasure
