// The instructions of x86 on one block. cipher.h says what each operation does.
#pragma once
#include "runtime/intrinsics.h"
#include "shared/base.h"

// This is the constraint of `asm` for a value that stays in a vector register.
#define FW_IN_VECTOR "+v"

namespace aes {
namespace {

struct BlockInstructions {
  using Vector = __m128i;
  static constexpr bool ADDS_KEY_FIRST = false;

  template <bool DECRYPT>
  static FW_INLINE Vector round(Vector x, Vector key) {
    return DECRYPT ? _mm_aesdec_si128(x, key) : _mm_aesenc_si128(x, key);
  }
  template <bool DECRYPT>
  static FW_INLINE Vector last_round(Vector x, Vector key) {
    return DECRYPT ? _mm_aesdeclast_si128(x, key) : _mm_aesenclast_si128(x, key);
  }
  template <int HALVES>
  static FW_INLINE Vector product(Vector a, Vector b) {
    return _mm_clmulepi64_si128(a, b, HALVES);
  }

  static FW_INLINE Vector shuffle(Vector x, Vector order) { return _mm_shuffle_epi8(x, order); }
  static FW_INLINE Vector swap_halves(Vector x) { return _mm_shuffle_epi32(x, 0x4E); }
  static FW_INLINE Vector add_words(Vector a, Vector b) { return _mm_add_epi32(a, b); }
  static FW_INLINE Vector halves_up(Vector x, Vector bits) { return _mm_sllv_epi64(x, bits); }
  static FW_INLINE Vector halves_down(Vector x, Vector bits) { return _mm_srlv_epi64(x, bits); }
  template <int COUNT>
  static FW_INLINE Vector bytes_up(Vector x) {
    return _mm_slli_si128(x, COUNT);
  }
  template <int COUNT>
  static FW_INLINE Vector bytes_down(Vector x) {
    return _mm_srli_si128(x, COUNT);
  }

  static FW_INLINE Vector unmix_columns(Vector x) { return _mm_aesimc_si128(x); }
  static FW_INLINE bool is_zero(Vector x) { return _mm_testz_si128(x, x); }

  // Intel's own prefetching stops at each page's end. AMD's does better without help, as long as
  // the accesses ascend.
  static FW_INLINE bool gains_by_prefetching() { return __builtin_cpu_is("intel"); }
};

}  // namespace
}  // namespace aes
