// The field kernels in AVX2, on 32-byte vectors. Byte shuffles bound the product in GF(2^m), loads
// that in GF(2), and the multiplication of 16-bit pairs that modulo a short prime.
#include <immintrin.h>

#include "field/kernels.h"

namespace field {
namespace {

struct Avx2 : Vectors<32> {
  static constexpr bool MULTIPLIES_PAIRS = true;
  static constexpr int SCALAR_COUNTS = 16;

  static FW_INLINE Vector load_sections(const u8* from, i64 step) {
    return Vector(_mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(from + step),
                                      reinterpret_cast<const __m128i*>(from)));
  }

  static FW_INLINE Vector table(const u8* entries) {
    return Vector(
        _mm256_broadcastsi128_si256(_mm_load_si128(reinterpret_cast<const __m128i*>(entries))));
  }

  static FW_INLINE Vector look_up(Vector table, Vector indices) {
    return Vector(_mm256_shuffle_epi8(__m256i(table), __m256i(indices)));
  }

  static FW_INLINE Vector ones_in_bytes(Vector bits) {
    alignas(16) static constexpr u8 ONES[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    return look_up(table(ONES), bits & 0x0F0F0F0F) + look_up(table(ONES), bits >> 4 & 0x0F0F0F0F);
  }

  static FW_INLINE Longs sums_of_bytes(Vector bytes) {
    return Longs(_mm256_sad_epu8(__m256i(bytes), __m256i{}));
  }

  static FW_INLINE Vector multiply_high(Vector a, Vector b) {
    const __m256i even = _mm256_mul_epu32(__m256i(a), __m256i(b));
    const __m256i odd = _mm256_mul_epu32(odd_lanes(__m256i(a)), odd_lanes(__m256i(b)));
    return Vector(_mm256_blend_epi32(odd_lanes(even), odd, 0b10101010));
  }

  static FW_INLINE Shorts multiply_high(Shorts a, Shorts b) {
    return Shorts(_mm256_mulhi_epu16(__m256i(a), __m256i(b)));
  }

  static FW_INLINE Longs multiply_halves(Longs a, Longs b) {
    return Longs(_mm256_mul_epu32(__m256i(a), __m256i(b)));
  }

  static FW_INLINE Longs multiply_signed_halves(Longs a, Longs b) {
    return Longs(_mm256_mul_epi32(__m256i(a), __m256i(b)));
  }

  static FW_INLINE Vector add_pair_products(Vector sum, Vector a, Vector b) {
    return sum + Vector(_mm256_madd_epi16(__m256i(a), __m256i(b)));
  }

  static FW_INLINE Vector add_quad_products(Vector sum, Vector a, Vector b) {
    return Vector(Shorts(sum) + Shorts(_mm256_maddubs_epi16(__m256i(a), __m256i(b))));
  }

  static FW_INLINE __m256i odd_lanes(__m256i lanes) { return _mm256_srli_epi64(lanes, 32); }
};

}  // namespace

const InstructionSet AVX2 = instruction_set<Avx2, Gf2mByShuffles<Avx2, 4, 2>>("avx2");

}  // namespace field
