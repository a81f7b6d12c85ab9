// The distance search in AVX-512, with its instruction that counts bits.
#include "codes/distance/trials.h"
#include "runtime/intrinsics.h"

namespace distance {
namespace {

struct Avx512 {
  typedef u32 Vector __attribute__((vector_size(64)));
  static constexpr int GROUP = 4;

  static FW_INLINE Vector ones(Vector x) { return Vector(_mm512_popcnt_epi32(__m512i(x))); }

  static FW_INLINE bool any_negative(Vector x) {
    return _mm512_cmplt_epi32_mask(__m512i(x), __m512i{});
  }

  static FW_INLINE u32 greatest(Vector x) { return _mm512_reduce_max_epu32(__m512i(x)); }

  static FW_INLINE Vector look_up(Vector table, Vector picks) {
    return Vector(_mm512_permutexvar_epi32(__m512i(picks), __m512i(table)));
  }
};

}  // namespace

const Kernels AVX512 = KERNELS<Avx512>;

}  // namespace distance
