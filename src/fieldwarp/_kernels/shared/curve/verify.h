// Verification of each Ed25519 signature (R, S) on its own, under a key A. Keys are rows of 32
// bytes, signatures rows of 64, and each verdict is one byte. Field multiplications bound the
// speed. Nothing here is secret.
//
// Both rules refuse an S of L or more, and an A or R that is off the curve. With D = R + k A - S B,
// ZIP 215 requires that 8 D is the identity. The strict rule requires that D itself is, and that A
// and R are canonical and not of small order.
#pragma once
#include "shared/curve/hashes.h"
#include "shared/curve/short_ratio.h"
#include "shared/curve/tables.h"

namespace curve {

// These two take a word in two's complement.
FW_INLINE u32 magnitude(int x) { return x < 0 ? -x : x; }
FW_INLINE bool is_negative(int x) { return x < 0; }

// Returns whether the point (x, y) has this encoding, and the strict rule allows it.
template <class Field>
FW_INLINE auto is_strictly(const Field& x, const Field& y, const WordsOf<Field>& encoded) {
  return !encode(x, y).difference(encoded) && !has_small_order(x, y);
}

// Decodes A or R, and returns whether the rule allows it.
template <class Field>
FW_INLINE auto admit(Extended<Field>& point, const WordsOf<Field>& encoded, bool zip215) {
  const auto is_on_curve = decode(point, encoded);
  return zip215 ? is_on_curve : is_on_curve && is_strictly(point.x, point.y, encoded);
}

// Returns whether the rule accepts this D. Only the identity has y = 1.
template <class Field>
FW_INLINE auto vanishes(const Extended<Field>& d, bool zip215) {
  return zip215 ? has_small_order(d.x, d.y) : if_zero(d.y - d.z) != 0;
}

// The multiples 0 to 8 of two points, in a share's slots.
template <class Field>
struct TwoPoints {
  static constexpr int MULTIPLES = 9, SLOT_ELEMENTS = 2 * MULTIPLES * 4;
  const Share<Field>& share;

  FW_INLINE Cached<Field>& at(int point, int multiple) const {
    return share.template slot<Cached<Field>>(point * MULTIPLES + multiple);
  }

  // The point's Z must be 1.
  FW_INLINE void set(int point, Extended<Field> p) const {
    const Cached<Field> once = Cached<Field>::of(p);
    at(point, 0) = Cached<Field>::of(Extended<Field>::identity()), at(point, 1) = once;
    FW_NO_UNROLL
    for (int i = 2; i < MULTIPLES; i++) {
      p = add(p, once.sum, once.difference, once.product, p.z + p.z, 0);
      at(point, i) = Cached<Field>::of(p);
    }
  }

  // Returns u times the first point plus v times the second, for signed u and v of at most 254
  // bits. They share their doublings, in windows of four bits with digits from -8 to 7.
  FW_INLINE Extended<Field> variable_time_sum(WordsOf<Field> u, WordsOf<Field> v) const {
    constexpr u32 OTHERS = ~0x88888888u;  // Subtracting this adds 8 to each digit.
    const Words256 minus_eights = {
        {OTHERS + 1, OTHERS, OTHERS, OTHERS, OTHERS, OTHERS, OTHERS, OTHERS}};
    subtract(u, minus_eights), subtract(v, minus_eights);
    int windows = 64;
    FW_NO_UNROLL
    for (; windows > 1 && !any((u.word[7] >> 28 ^ 8) | (v.word[7] >> 28 ^ 8)); windows--)
      u.take_high(4), v.take_high(4);

    using Inlined = decltype(inlined(Field()));
    Extended<Inlined> sum = Extended<Inlined>::identity();
    FW_NO_UNROLL
    while (windows--) {
      const WordOf<Field> first = u.take_high(4) - 8, second = v.take_high(4) - 8;
      FW_NO_UNROLL
      for (int point = 0; point < 2; point++) {
        const WordOf<Field> digit = point ? second : first;
        const auto entry = [&](int i) -> Cached<Field>& { return at(point, i); };
        const Cached<Inlined>& term = variable_time_pick(magnitude(digit), entry);
        sum = add(sum, term, mask_of(is_negative(digit)), !point || !windows);
      }
      sum = doubled(sum, windows ? 4 : 0);
    }
    return sum;
  }
};

// Verifies with half the doublings that k A would take, by testing v D in place of D.
//
// The verdict is the same for every input. The curve's group has 8 L points, so u = v k modulo 8 L
// gives u A = v k A whatever the order of A, and B has order L. Therefore
//   v D = u A + v R - (v S mod L) B.
// As v is odd and 0 < v < L, it is coprime to 8 L, and only the identity times v is the identity.
// That holds for 8 D as it does for D.
template <class Field>
struct Verification : Needs {
  static constexpr int OPERANDS = 5, SLOT_ELEMENTS = TwoPoints<Field>::SLOT_ELEMENTS;
  Spans verdicts, keys, signatures, messages, base_table;
  i64 zip215;

  bool fits() const {
    return verdicts.size == 1 && keys.size == 32 && signatures.size == 64 &&
           VariableTimeTable{base_table[0]}.fits();
  }

  FW_INLINE void run(const Share<Field>& share) const {
    const TwoPoints<Field> points = {share};
    FW_NO_UNROLL
    for (int i = 0; i < share.count; i++) {
      const auto item = share.item(i);
      const auto key = row(keys, item), signature = row(signatures, item);
      auto valid = is_reduced(load(signature, 32));
      FW_NO_UNROLL
      for (int point = 0; point < 2; point++) {
        Extended<Field> p;
        valid &= admit(p, load(point ? signature : key), zip215);
        points.set(point, p);
      }
      const auto [u, v] = short_ratio(challenge(load(signature), load(key), row(messages, item)));
      const WordsOf<Field> vs = multiply_add(v, load(signature, 32), {});
      const VariableTimeTable base = {base_table[0]};
      valid &= vanishes(subtract_multiple(points.variable_time_sum(u, v), base, vs), zip215);
      for_each(item, valid, [&](i64 index, bool own) { *verdicts[index].data = own; });
    }
  }
};

// Verifies under one key, whose multiples have a table too, with no doubling. The strict rule
// encodes P = S B - k A and compares that with R, which spares the square root in decoding R.
template <class Field>
struct OneKeyVerification : Needs {
  static constexpr int OPERANDS = 6;
  Spans verdicts, key, signatures, messages, base_table, key_table;
  i64 zip215;

  bool fits() const {
    return verdicts.size == 1 && key.size == 32 && signatures.size == 64 &&
           VariableTimeTable{base_table[0]}.fits() && VariableTimeTable{key_table[0]}.fits();
  }

  FW_INLINE void run(const Share<Field>& share) const {
    Extended<Field> point;
    const auto is_admitted = admit(point, load(row(key, share.item(0))), zip215);
    const auto make = [&](auto item) -> Fractions<Field> {
      const auto signature = row(signatures, item);
      const auto k = challenge(load(signature), load(row(key, item)), row(messages, item));
      Extended<Field> p = multiple<Field>(VariableTimeTable{base_table[0]}, load(signature, 32));
      p = subtract_multiple(p, VariableTimeTable{key_table[0]}, k);
      return {p.x, p.y, p.z};
    };
    share.divide(make, [&](auto item, const Field& x, const Field& y) {
      const auto signature = row(signatures, item);
      auto valid = is_admitted && is_reduced(load(signature, 32));
      if (zip215) {
        Extended<Field> r;
        valid &= decode(r, load(signature));
        valid &= vanishes(add(r, addend(x, y), ~0u), true);
      } else {
        valid &= is_strictly(x, y, load(signature));
      }
      for_each(item, valid, [&](i64 index, bool own) { *verdicts[index].data = own; });
    });
  }
};

}  // namespace curve
