// The distance search on any processor, in the compiler's own vectors of 16 bytes.
#include "codes/distance/trials.h"

namespace distance {
namespace {

struct Portable {
  typedef u32 Vector __attribute__((vector_size(16)));
  static constexpr int GROUP = 1;

  static FW_INLINE Vector ones(Vector x) {
    x -= x >> 1 & 0x55555555;
    x = (x & 0x33333333) + (x >> 2 & 0x33333333);
    x = (x + (x >> 4)) & 0x0F0F0F0F;
    x += x >> 8;
    return (x + (x >> 16)) & 0xFF;
  }

  static FW_INLINE bool any_negative(Vector x) { return (x[0] | x[1] | x[2] | x[3]) >> 31; }

  static FW_INLINE u32 greatest(Vector x) {
    const auto greater = [](u32 a, u32 b) { return a > b ? a : b; };
    return greater(greater(x[0], x[1]), greater(x[2], x[3]));
  }

  static FW_INLINE Vector look_up(Vector table, Vector picks) { return table[1] & -(picks & 1); }
};

}  // namespace

const Kernels PORTABLE = KERNELS<Portable>;

}  // namespace distance
