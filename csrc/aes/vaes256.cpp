// VAES and VPCLMULQDQ with AVX2, on two blocks a vector.
#include "aes/cbc.h"
#include "aes/gcm.h"
#include "aes/raw.h"
#include "aes/xts.h"

namespace aes {
namespace {

// It has the operations that `Narrow` describes.
struct Double {
  using Vector = __m256i;
  static constexpr int BYTES = 32, IN_FLIGHT = 8;

  static FW_INLINE Vector repeat(Block x) { return _mm256_broadcastsi128_si256(x); }
  static FW_INLINE Vector widen(Block x) { return _mm256_zextsi128_si256(x); }
  static FW_INLINE Block first(Vector x) { return _mm256_castsi256_si128(x); }
  static FW_INLINE Block sum(Vector x) { return first(x) ^ _mm256_extracti128_si256(x, 1); }
  static FW_INLINE Vector after(Vector x, Vector y) {
    return _mm256_permute2x128_si256(x, y, 0x21);
  }

  template <bool DECRYPT>
  static FW_INLINE Vector round(Vector x, Vector key) {
    return DECRYPT ? _mm256_aesdec_epi128(x, key) : _mm256_aesenc_epi128(x, key);
  }
  template <bool DECRYPT>
  static FW_INLINE Vector last_round(Vector x, Vector key) {
    return DECRYPT ? _mm256_aesdeclast_epi128(x, key) : _mm256_aesenclast_epi128(x, key);
  }
  template <int HALVES>
  static FW_INLINE Vector product(Vector a, Vector b) {
    return _mm256_clmulepi64_epi128(a, b, HALVES);
  }

  static FW_INLINE Vector shuffle(Vector x, Vector order) { return _mm256_shuffle_epi8(x, order); }
  static FW_INLINE Vector swap_halves(Vector x) { return _mm256_shuffle_epi32(x, 0x4E); }
  static FW_INLINE Vector add_words(Vector a, Vector b) { return _mm256_add_epi32(a, b); }
  static FW_INLINE Vector halves_up(Vector x, Vector bits) { return _mm256_sllv_epi64(x, bits); }
  static FW_INLINE Vector halves_down(Vector x, Vector bits) { return _mm256_srlv_epi64(x, bits); }
  template <int COUNT>
  static FW_INLINE Vector bytes_up(Vector x) {
    return _mm256_bslli_epi128(x, COUNT);
  }
  template <int COUNT>
  static FW_INLINE Vector bytes_down(Vector x) {
    return _mm256_bsrli_epi128(x, COUNT);
  }

  static FW_INLINE Vector load_part(const u8* from, i64 size) {
    if (size >= BYTES) return load<Double>(from);
    if (size <= BLOCK_BYTES) return widen(Narrow::load_part(from, size));
    return _mm256_set_m128i(Narrow::load_part(from + BLOCK_BYTES, size - BLOCK_BYTES), load(from));
  }
  static FW_INLINE void store_part(u8* to, i64 size, Vector x) {
    if (size >= BYTES) return store(to, x);
    Narrow::store_part(to, size, first(x));
    if (size > BLOCK_BYTES)
      Narrow::store_part(to + BLOCK_BYTES, size - BLOCK_BYTES, _mm256_extracti128_si256(x, 1));
  }
};

}  // namespace

const InstructionSet VAES256 = {"vaes256",        ecb<Double>, ctr<Double>, gcm<Double>,
                                gcm_part<Double>, cbc<Double>, xts<Double>};

}  // namespace aes
