// Constants, inversion and square roots modulo p = 2^255 - 19. Everything in this folder is written
// once, and compiled for both the CPU and the GPU.
//
// Each of the two supplies a Field type with + - *, square(), canonical(), Field::from(a Words256
// below 2^255) and Field::choose(mask, if_set, if_clear).
//
// A Field may leave sums unreduced, so the formulas keep track of a bound on the limbs, called the
// weight. A product, or a result of `from`, has weight 1. A sum has the sum of its terms' weights.
// In a difference, the second term has weight 3 at most, and the result weighs 4 more than the
// first term. The weights of a product's factors multiply to at most 60, and no weight exceeds 16.
//
// A field may also hold several items, one in each lane of its vectors. Its words, masks and truth
// values then have lanes too, and no branch may depend on them.
#pragma once
#include "shared/constant_time.h"
#include "shared/words256.h"

namespace curve {

template <class Field>
using WordsOf = decltype(Field().canonical());
template <class Field>
using WordOf = typename WordsOf<Field>::Word;

// Returns `a` in a type whose products are inlined, for the innermost loops. A field whose products
// are function calls overloads this.
template <class Field>
FW_INLINE Field inlined(const Field& a) {
  return a;
}

template <class Field>
FW_INLINE Field small_element(u32 value) {
  return Field::from(Words256{{value}});
}

// Returns `a` times a small constant. A field that has a shorter way overloads this.
template <class Field>
FW_INLINE Field times_small(const Field& a, u32 factor) {
  return small_element<Field>(factor) * a;
}

// Returns (p + 1) / 2.
FW_INLINE Words256 one_half() { return {{~8u, ~0u, ~0u, ~0u, ~0u, ~0u, ~0u, ~0u >> 2}}; }

// Returns d = -121665 / 121666, the constant of the curve -x^2 + y^2 = 1 + d x^2 y^2.
template <class Field>
FW_INLINE Field curve_d() {
  return Field::from(Words256{{0x135978A3, 0x75EB4DCA, 0x4141D8AB, 0x00700A4D, 0x7779E898,
                               0x8CC74079, 0x2B6FFE73, 0x52036CEE}});
}

template <class Field>
FW_INLINE Field root_of_minus_one() {
  return Field::from(Words256{{0x4A0EA0B0, 0xC4EE1B27, 0xAD2FE478, 0x2F431806, 0x3DFBD7A7,
                               0x2B4D0099, 0x4FC1DF0B, 0x2B832480}});
}

// Reads a coordinate and drops the top bit, which is a sign or is ignored.
template <class Field>
FW_INLINE Field coordinate(WordsOf<Field> encoded) {
  encoded.word[7] &= 0x7FFFFFFF;
  return Field::from(encoded);
}

// Returns all ones if `a` is zero, and otherwise zero.
template <class Field>
FW_INLINE WordOf<Field> if_zero(const Field& a) {
  const WordOf<Field> any = a.canonical().difference({});
  return mask_of(((any | -any) >> 31) ^ 1);
}

// Returns a^((2^250 - 1) 2^bits + tail). Loops keep the code small and quick to compile. They
// walk masks, because valgrind takes x86's test of a numbered bit to depend on earlier secrets.
template <class Field>
FW_INLINE Field power(const Field& a, int bits, int tail) {
  Field result = a;  // This stays a^(2^n - 1), where n is the leading bits of 250.
  FW_NO_UNROLL
  for (int n = 1, mask = 64; mask; mask >>= 1) {
    const Field before = result;
    FW_NO_UNROLL
    for (int i = 0; i < n; i++) result = inlined(result).square();
    result = result * before, n *= 2;
    if (250 & mask) result = result.square() * a, n++;
  }
  FW_NO_UNROLL
  for (int mask = 1 << (bits - 1); mask; mask >>= 1) {
    result = result.square();
    if (tail & mask) result = result * a;
  }
  return result;
}

// Returns a^(p - 2), which is the inverse of `a`, or zero for zero.
template <class Field>
FW_INLINE Field invert(const Field& a) {
  return power(a, 5, 11);
}

// Returns u (u v)^((p - 5) / 8), whose square is u / v or -u / v if either has a root.
template <class Field>
FW_INLINE Field candidate_root(const Field& u, const Field& v) {
  return u * power(u * v, 2, 1);
}

}  // namespace curve
