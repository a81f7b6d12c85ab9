// What follows from a field's operations. All in this folder is written once for both processors.
//
// Each supplies a Field: integers modulo p = 2^255 - 19, with + - * and square(); canonical();
// Field::from(Words256 below 2^255) and Field::choose(mask, if_set, if_clear).
//
// A field may leave sums unreduced. Count a product, or what `from` gives, as weight 1. Weights add
// in a sum. A difference takes off at most weight 3, and weighs 4 more than its first term. The
// weights of a product's factors multiply to at most 60, and no weight passes 16.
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

// For the innermost loops. A field whose products are calls overloads this with one that has none.
template <class Field>
FW_INLINE Field inlined(const Field& a) {
  return a;
}

template <class Field>
FW_INLINE Field small_element(u32 value) {
  return Field::from(Words256{{value}});
}

// -121665 / 121666, of the curve -x^2 + y^2 = 1 + d x^2 y^2.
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

// Without the top bit, which is a sign or is ignored.
template <class Field>
FW_INLINE Field coordinate(WordsOf<Field> encoded) {
  encoded.word[7] &= 0x7FFFFFFF;
  return Field::from(encoded);
}

// A mask.
template <class Field>
FW_INLINE WordOf<Field> if_zero(const Field& a) {
  const WordOf<Field> any = a.canonical().difference({});
  return mask_of(((any | -any) >> 31) ^ 1);
}

// a^((2^250 - 1) 2^bits + tail). Loops keep the code, and its compile time, small.
template <class Field>
FW_INLINE Field power(const Field& a, int bits, int tail) {
  Field result = a;  // a^(2^n - 1), where n is the leading bits of 250.
  FW_NO_UNROLL
  for (int bit = 6; bit >= 0; bit--) {
    const Field before = result;
    FW_NO_UNROLL
    for (int i = 0; i < 250 >> (bit + 1); i++) result = inlined(result).square();
    result = result * before;
    if (250 >> bit & 1) result = result.square() * a;
  }
  FW_NO_UNROLL
  while (bits--) {
    result = result.square();
    if (tail >> bits & 1) result = result * a;
  }
  return result;
}

// a^(p - 2).
template <class Field>
FW_INLINE Field invert(const Field& a) {
  return power(a, 5, 11);
}

// u (u v)^((p - 5) / 8), whose square is u / v or -u / v if either has a root.
template <class Field>
FW_INLINE Field candidate_root(const Field& u, const Field& v) {
  return u * power(u * v, 2, 1);
}

}  // namespace curve
