// Point arithmetic on Ed25519's curve, in extended coordinates. The formulas are complete, so Z is
// never zero. Every coordinate has weight 1 (see field.h).
#pragma once
#include "shared/curve/field.h"

namespace curve {

// An affine point as the tables store it, ready to be added: (y + x) / 2, (y - x) / 2 and d x y.
template <class Word>
struct AddendOf {
  Words<Word> sum, difference, product;
};
using Addend = AddendOf<u32>;

template <class Field>
FW_INLINE AddendOf<WordOf<Field>> addend(const Field& x, const Field& y) {
  const Field half = Field::from(one_half()), sum = (y + x) * half;
  return {sum.canonical(), (sum - x).canonical(), (x * y * curve_d<Field>()).canonical()};
}

// (X : Y : Z : T) stands for x = X / Z and y = Y / Z, with T = X Y / Z.
template <class Field>
struct Extended {
  Field x, y, z, t;

  static FW_INLINE Extended identity() {
    const Field zero = small_element<Field>(0), one = small_element<Field>(1);
    return {zero, one, one, zero};
  }

  template <class Other>
  FW_INLINE operator Extended<Other>() const {
    return {x, y, z, t};
  }

  // Returns q, or -q where the mask `negate` is set.
  static FW_INLINE Extended of(const AddendOf<WordOf<Field>>& q, WordOf<Field> negate) {
    const Field sum = Field::from(q.sum), difference = Field::from(q.difference);
    const Field x = Field::choose(negate, difference - sum, sum - difference), y = sum + difference;
    // Multiplying by one restores the weight.
    return {times_small(x, 1), times_small(y, 1), small_element<Field>(1), x * y};
  }
};

// A projective point that is ready to be added: Y + X, Y - X, 2 d T and 2 Z.
template <class Field>
struct Cached {
  Field sum, difference, product, twice_z;

  static FW_INLINE Cached of(const Extended<Field>& p) {
    return {p.y + p.x, p.y - p.x, (p.t + p.t) * curve_d<Field>(), p.z + p.z};
  }

  template <class Other>
  FW_INLINE operator Cached<Other>() const {
    return {sum, difference, product, twice_z};
  }
};

// Adds a prepared point to p. `d` is p's Z times the other's 2 Z, which is 1 for an Addend. A
// caller that only doubles the result can skip its T by clearing `with_t`.
template <class Field>
FW_INLINE Extended<Field> add(const Extended<Field>& p, const Field& sum, const Field& difference,
                              const Field& product, const Field& d, WordOf<Field> negate,
                              bool with_t = true) {
  const Field a = (p.y - p.x) * Field::choose(negate, sum, difference);
  const Field b = (p.y + p.x) * Field::choose(negate, difference, sum);
  const Field c = p.t * product, e = b - a, h = b + a, below = d - c, above = d + c;
  const Field f = Field::choose(negate, above, below), g = Field::choose(negate, below, above);
  return {e * f, g * h, f * g, with_t ? e * h : e};
}

// Returns p + q, or p - q where the mask `negate` is set.
template <class Field>
FW_INLINE Extended<Field> add(const Extended<Field>& p, const AddendOf<WordOf<Field>>& q,
                              WordOf<Field> negate) {
  return add(p, Field::from(q.sum), Field::from(q.difference), Field::from(q.product), p.z, negate);
}

template <class Field>
FW_INLINE Extended<Field> add(const Extended<Field>& p, const Cached<Field>& q,
                              WordOf<Field> negate, bool with_t = true) {
  return add(p, q.sum, q.difference, q.product, p.z * q.twice_z, negate, with_t);
}

// Returns 2^times p. Only the last doubling computes T.
template <class Field>
FW_INLINE Extended<Field> doubled(Extended<Field> p, int times) {
  FW_NO_UNROLL
  while (times--) {
    const auto x = inlined(p.x), y = inlined(p.y), z = inlined(p.z);
    const auto xx = x.square(), yy = y.square(), zz = z.square();
    const auto h = xx + yy, e = h - (x + y).square(), g = xx - yy, f = zz + zz + g;
    p.x = e * f, p.y = g * h, p.z = f * g;
    if (!times) p.t = Field(e) * Field(h);
  }
  return p;
}

template <class Field>
FW_INLINE WordsOf<Field> encode(const Field& x, const Field& y) {
  WordsOf<Field> encoded = y.canonical();
  encoded.word[7] |= x.canonical().word[0] << 31;
  return encoded;
}

// Decodes a point, and returns whether it is on the curve. A y of p or more is reduced, and an x of
// 0 may have either sign.
template <class Field>
FW_INLINE auto decode(Extended<Field>& point, const WordsOf<Field>& encoded) {
  const Field one = small_element<Field>(1), y = coordinate<Field>(encoded), yy = y.square();
  const Field v = curve_d<Field>() * yy + one, root = candidate_root(yy - one, v);
  const Field scaled = v * root.square();
  const WordOf<Field> plain = if_zero(scaled + one - yy), turned = if_zero(scaled + yy - one);
  Field x = root * Field::choose(plain, one, root_of_minus_one<Field>());
  const WordOf<Field> wrong_sign = mask_of((x.canonical().word[0] ^ encoded.word[7] >> 31) & 1);
  x = x * Field::choose(wrong_sign, small_element<Field>(0) - one, one);
  point = {x, y, one, x * y};
  return (plain | turned) != 0;
}

// The eight points whose order divides 8 have y = 0, y^2 = 1, or x^2 = -y^2. The test is
// homogeneous, so it takes X and Y as well.
template <class Field>
FW_INLINE auto has_small_order(const Field& x, const Field& y) {
  return if_zero(x * y * (x.square() + y.square())) != 0;
}

}  // namespace curve
