// The distance search in AVX2, which counts bits by looking up each half of a byte.
#include "codes/distance/trials.h"
#include "runtime/intrinsics.h"

namespace distance {
namespace {

struct Avx2 {
  typedef u32 Vector __attribute__((vector_size(32)));
  static constexpr int GROUP = 3;

  static FW_INLINE Vector ones(Vector x) {
    const __m256i table =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    const __m256i low = _mm256_shuffle_epi8(table, __m256i(x & 0x0F0F0F0F));
    const __m256i high = _mm256_shuffle_epi8(table, __m256i(x >> 4 & 0x0F0F0F0F));
    const __m256i halves = _mm256_maddubs_epi16(_mm256_add_epi8(low, high), _mm256_set1_epi8(1));
    return Vector(_mm256_madd_epi16(halves, _mm256_set1_epi16(1)));
  }

  static FW_INLINE bool any_negative(Vector x) { return _mm256_movemask_ps(__m256(x)); }

  static FW_INLINE u32 greatest(Vector x) {
    __m128i half = _mm256_extracti128_si256(__m256i(x), 1);
    half = _mm_max_epu32(half, _mm256_castsi256_si128(__m256i(x)));
    half = _mm_max_epu32(half, _mm_srli_si128(half, 8));
    return _mm_cvtsi128_si32(_mm_max_epu32(half, _mm_srli_si128(half, 4)));
  }

  static FW_INLINE Vector look_up(Vector table, Vector picks) {
    return Vector(_mm256_permutevar8x32_epi32(__m256i(table), __m256i(picks)));
  }
};

}  // namespace

const Kernels AVX2 = KERNELS<Avx2>;

}  // namespace distance
