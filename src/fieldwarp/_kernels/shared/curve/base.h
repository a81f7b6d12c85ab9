// Multiples of Ed25519's base point B, which are the public keys of Ed25519 and X25519.
#pragma once
#include "shared/curve/hashes.h"
#include "shared/curve/tables.h"

namespace curve {

// Multiplies B by each input. It runs in constant time if the table's `pick` does.
template <class Field, class Table>
struct BaseMultiples : Needs {
  static constexpr int OPERANDS = 3;
  static constexpr bool WHOLE_BLOCKS = true;
  // Each form names the type of the input and that of the output.
  enum Form : i64 { SCALAR_TO_POINT, SEED_TO_POINT, SECRET_TO_X25519 };

  Spans out, values, table;
  Form form;

  bool fits() const { return out.size == 32 && values.size == 32 && Table{{table[0]}}.fits(); }

  FW_INLINE void run(const Share<Field>& share) const {
    const auto make = [&](auto item) -> Fractions<Field> {
      WordsOf<Field> scalar = load(row(values, item));
      if (form == SEED_TO_POINT) scalar = digest_of_seed(scalar).low;
      if (form != SCALAR_TO_POINT) scalar = clamped(scalar);
      const Extended<Field> p = multiple<Field>(Table{{table[0]}}, scalar);
      if (form == SECRET_TO_X25519) return {small_element<Field>(0), p.z + p.y, p.z - p.y};
      return {p.x, p.y, p.z};
    };
    share.divide(make, [&](auto item, const Field& x, const Field& y) {
      store(row(out, item), encode(x, y));
    });
  }
};

}  // namespace curve
