// Ed25519 signing (RFC 8032, 5.1.6), in constant time. A key is a row of 96 bytes (scalar, nonce
// prefix and public key), and a signature a row of 64 (R and S). Field multiplications bound the
// speed for short messages, and SHA-512 for long ones.
#pragma once
#include "shared/curve/hashes.h"
#include "shared/curve/tables.h"

namespace curve {

template <class Field, class Table>
struct Signing : Needs {
  static constexpr int OPERANDS = 4, SLOT_ELEMENTS = MOST_IN_A_SHARE;
  static constexpr bool WHOLE_BLOCKS = true;
  // The byte offsets of a key's three parts, and of S in a signature.
  static constexpr int SCALAR = 0, PREFIX = 32, PUBLIC_KEY = 64, S = 32;

  Spans out, keys, messages, table;

  bool fits() const { return out.size == 64 && keys.size == 96 && Table{{table[0]}}.fits(); }

  FW_INLINE void run(const Share<Field>& share) const {
    const auto nonce = [&](int i) -> WordsOf<Field>& {
      return share.template slot<WordsOf<Field>>(i);
    };
    FW_NO_UNROLL
    for (int i = 0; i < share.count; i++) {
      const auto item = share.item(i);
      const Words512<WordOf<Field>> head = {load(row(keys, item), PREFIX), {}};
      nonce(i) = hash_to_scalar(head, 32, row(messages, item));
    }

    int next = 0;
    const auto make = [&](auto) -> Fractions<Field> {
      const Extended<Field> p = multiple<Field>(Table{{table[0]}}, nonce(next++));
      return {p.x, p.y, p.z};
    };
    share.divide(make, [&](auto item, const Field& x, const Field& y) {
      store(row(out, item), encode(x, y));
    });

    FW_NO_UNROLL
    for (int i = 0; i < share.count; i++) {
      if (share.owns(i)) {
        const auto item = share.item(i);
        const auto key = row(keys, item), signature = row(out, item);
        const auto k = challenge(load(signature), load(key, PUBLIC_KEY), row(messages, item));
        store(signature, multiply_add(k, load(key, SCALAR), nonce(i)), S);
      }
      wipe(nonce(i));
    }
  }
};

}  // namespace curve
