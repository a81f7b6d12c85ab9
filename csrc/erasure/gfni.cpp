// The kernels of erasure codes in AVX-512 with GFNI, whose affine instruction applies any linear
// map to each of 64 bytes.

#include "runtime/intrinsics.h"

#include "erasure/kernels.h"

namespace erasure {
namespace {

struct Gfni : field::Vectors<64> {
  static constexpr int VECTORS_AT_ONCE = 4;
  using Map = Vector;
  using Operand = Vector;

  static FW_INLINE Vector load(const u8* from, i64 count) {
    if (count == BYTES) return Vector(_mm512_loadu_si512(from));
    return Vector(_mm512_maskz_loadu_epi8((1ull << count) - 1, from));
  }

  static FW_INLINE void store(u8* to, Vector vector, i64 count) {
    if (count == BYTES) return _mm512_storeu_si512(to, __m512i(vector));
    _mm512_mask_storeu_epi8(to, (1ull << count) - 1, __m512i(vector));
  }

  static FW_INLINE Map map(const ByteMap& map) { return Vector(_mm512_set1_epi64(map.matrix)); }
  static FW_INLINE Operand operand(Vector bytes) { return bytes; }

  static FW_INLINE Vector add_image(Vector sum, Map map, Operand operand) {
    return sum ^ Vector(_mm512_gf2p8affine_epi64_epi8(__m512i(operand), __m512i(map), 0));
  }
};

}  // namespace

const InstructionSet GFNI = instruction_set<Gfni>("gfni");

}  // namespace erasure
