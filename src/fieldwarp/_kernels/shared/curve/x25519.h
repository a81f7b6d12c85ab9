// The X25519 function (RFC 7748, 5), by Montgomery's ladder, in constant time. Secrets, public keys
// and results are rows of 32 bytes. The ladder's field multiplications bound the speed.
#pragma once
#include "shared/curve/scalars.h"
#include "shared/curve/share.h"

namespace curve {

// The coefficient A of the curve v^2 = u^3 + A u^2 + u.
constexpr u32 MONTGOMERY_A = 486662;

// Multiplies the point P with coordinate `u` by a clamped scalar. The result's u is y / z.
template <class Field>
FW_INLINE Fractions<Field> ladder(WordsOf<Field> scalar, const Field& u) {
  const Field zero = small_element<Field>(0), one = small_element<Field>(1);
  // The ladder keeps two points that differ by P. The first is the one that was doubled last.
  Field x2 = one, z2 = zero, x3 = u, z3 = one;
  WordOf<Field> last_bit = scalar.take_high(1);
  FW_NO_UNROLL
  for (int i = 0; i < 255; i++) {
    const WordOf<Field> bit = scalar.take_high(1), other = mask_of(bit ^ last_bit);
    const Field sum2 = x2 + z2, difference2 = x2 - z2, sum3 = x3 + z3, difference3 = x3 - z3;
    // Their sum does not depend on which is which.
    const Field da = difference3 * sum2, cb = sum3 * difference2;
    // A CPU overlaps only neighbouring products, so none follows one whose result it needs.
    const Field aa = Field::choose(other, sum3, sum2).square(), minus = da - cb, plus = da + cb;
    const Field bb = Field::choose(other, difference3, difference2).square();
    const Field minus_squared = minus.square(), e = aa - bb;
    x3 = plus.square();
    const Field multiple = times_small(e, (MONTGOMERY_A - 2) / 4);
    z3 = u * minus_squared;
    const Field factor = aa + multiple;
    x2 = aa * bb, z2 = e * factor;
    last_bit = bit;
  }
  return {zero, x2, z2};  // The scalar is even, so the first point is the result.
}

template <class Field>
struct Exchange : Needs {
  static constexpr int OPERANDS = 3;
  Spans out, secrets, peers;

  bool fits() const { return out.size == 32 && secrets.size == 32 && peers.size == 32; }

  FW_INLINE void run(const Share<Field>& share) const {
    const auto make = [&](auto item) {
      return ladder(clamped(load(row(secrets, item))), coordinate<Field>(load(row(peers, item))));
    };
    share.divide(make, [&](auto item, const Field&, const Field& u) {
      store(row(out, item), u.canonical());
    });
  }
};

}  // namespace curve
