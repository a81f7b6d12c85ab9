// The AES and PMULL instructions of Arm on one block. cipher.h says what each operation does.
#pragma once
#include <arm_neon.h>

#include "shared/base.h"

// This is the constraint of `asm` for a value that stays in a vector register.
#define FW_IN_VECTOR "+w"

namespace aes {
namespace {

struct BlockInstructions {
  using Vector = int64x2_t;
  using Bytes = uint8x16_t;
  static constexpr bool ADDS_KEY_FIRST = true;

  template <bool DECRYPT>
  static FW_INLINE Vector round(Vector x, Vector key) {
    const Bytes unmixed = Bytes(last_round<DECRYPT>(x, key));
    return Vector(DECRYPT ? vaesimcq_u8(unmixed) : vaesmcq_u8(unmixed));
  }
  template <bool DECRYPT>
  static FW_INLINE Vector last_round(Vector x, Vector key) {
    return Vector(DECRYPT ? vaesdq_u8(Bytes(x), Bytes(key)) : vaeseq_u8(Bytes(x), Bytes(key)));
  }
  template <int HALVES>
  static FW_INLINE Vector product(Vector a, Vector b) {
    return Vector(vreinterpretq_u8_p128(vmull_p64(a[HALVES & 1], b[HALVES >> 4])));
  }

  static FW_INLINE Vector shuffle(Vector x, Vector order) {
    return Vector(vqtbl1q_u8(Bytes(x), Bytes(order)));
  }
  static FW_INLINE Vector swap_halves(Vector x) { return vextq_s64(x, x, 1); }
  static FW_INLINE Vector add_words(Vector a, Vector b) {
    return Vector(uint32x4_t(a) + uint32x4_t(b));
  }
  static FW_INLINE Vector halves_up(Vector x, Vector bits) {
    return Vector(vshlq_u64(uint64x2_t(x), bits));
  }
  static FW_INLINE Vector halves_down(Vector x, Vector bits) { return halves_up(x, -bits); }
  template <int COUNT>
  static FW_INLINE Vector bytes_up(Vector x) {
    return Vector(vextq_u8(Bytes{}, Bytes(x), 16 - COUNT));
  }
  template <int COUNT>
  static FW_INLINE Vector bytes_down(Vector x) {
    return Vector(vextq_u8(Bytes(x), Bytes{}, COUNT));
  }

  static FW_INLINE Vector unmix_columns(Vector x) { return Vector(vaesimcq_u8(Bytes(x))); }
  static FW_INLINE bool is_zero(Vector x) { return !vmaxvq_u32(uint32x4_t(x)); }
  static FW_INLINE bool gains_by_prefetching() { return false; }
};

}  // namespace
}  // namespace aes
