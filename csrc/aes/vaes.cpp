// VAES and VPCLMULQDQ with AVX-512, on four blocks a vector.
#include "aes/cbc.h"
#include "aes/gcm.h"
#include "aes/raw.h"
#include "aes/xts.h"

namespace aes {
namespace {

// It has the operations that `Narrow` describes.
struct Wide {
  using Vector = __m512i;
  static constexpr int BYTES = 64, IN_FLIGHT = 8;

  static FW_INLINE Vector repeat(Block x) { return _mm512_broadcast_i32x4(x); }
  static FW_INLINE Vector widen(Block x) { return _mm512_zextsi128_si512(x); }
  static FW_INLINE Block first(Vector x) { return _mm512_castsi512_si128(x); }
  static FW_INLINE Block sum(Vector x) {
    const __m256i half = _mm512_castsi512_si256(x) ^ _mm512_extracti64x4_epi64(x, 1);
    return _mm256_castsi256_si128(half) ^ _mm256_extracti128_si256(half, 1);
  }
  static FW_INLINE Vector after(Vector x, Vector y) { return _mm512_alignr_epi64(y, x, 6); }

  template <bool DECRYPT>
  static FW_INLINE Vector round(Vector x, Vector key) {
    return DECRYPT ? _mm512_aesdec_epi128(x, key) : _mm512_aesenc_epi128(x, key);
  }
  template <bool DECRYPT>
  static FW_INLINE Vector last_round(Vector x, Vector key) {
    return DECRYPT ? _mm512_aesdeclast_epi128(x, key) : _mm512_aesenclast_epi128(x, key);
  }
  template <int HALVES>
  static FW_INLINE Vector product(Vector a, Vector b) {
    return _mm512_clmulepi64_epi128(a, b, HALVES);
  }

  static FW_INLINE Vector shuffle(Vector x, Vector order) { return _mm512_shuffle_epi8(x, order); }
  static FW_INLINE Vector swap_halves(Vector x) { return _mm512_shuffle_epi32(x, _MM_PERM_BADC); }
  static FW_INLINE Vector add_words(Vector a, Vector b) { return _mm512_add_epi32(a, b); }
  static FW_INLINE Vector halves_up(Vector x, Vector bits) { return _mm512_sllv_epi64(x, bits); }
  static FW_INLINE Vector halves_down(Vector x, Vector bits) { return _mm512_srlv_epi64(x, bits); }
  template <int COUNT>
  static FW_INLINE Vector bytes_up(Vector x) {
    return _mm512_bslli_epi128(x, COUNT);
  }
  template <int COUNT>
  static FW_INLINE Vector bytes_down(Vector x) {
    return _mm512_bsrli_epi128(x, COUNT);
  }

  static FW_INLINE __mmask64 bytes(i64 size) { return size >= BYTES ? ~0ULL : (1ULL << size) - 1; }
  static FW_INLINE Vector load_part(const u8* from, i64 size) {
    return _mm512_maskz_loadu_epi8(bytes(size), from);
  }
  static FW_INLINE void store_part(u8* to, i64 size, Vector x) {
    _mm512_mask_storeu_epi8(to, bytes(size), x);
  }
};

}  // namespace

const InstructionSet VAES = {"vaes",         ecb<Wide>, ctr<Wide>, gcm<Wide>,
                             gcm_part<Wide>, cbc<Wide>, xts<Wide>};

}  // namespace aes
