// Tables of a point's multiples, and sums of their entries. A multiple takes one point addition for
// each window of its scalar, and no doubling. The field multiplications bound the speed.
//
// A Table of a point P has bits(), windows() and pick(window, index), which returns the Addend of
// (index + 1) 2^(bits window) P. The CPU and the GPU each have a table of the base point whose
// `pick` takes a time that does not depend on `index`.
#pragma once
#include "shared/curve/edwards.h"
#include "shared/curve/share.h"

namespace curve {

// The base of the constant-time tables. It serves any 256-bit scalar, and so has room for the carry
// that signed digits can leave beyond the top bit.
template <int BITS>
struct SecretTable {
  static constexpr int ENTRIES = 1 << (BITS - 1);
  Span entries;

  static FW_INLINE constexpr int bits() { return BITS; }
  static FW_INLINE constexpr int windows() { return 256 / BITS + 1; }
  FW_INLINE bool fits() const { return entries.size == i64(sizeof(Addend)) * windows() * ENTRIES; }
};

// A table for scalars below 2^255, with windows of 8 or 16 bits, as Tabulation writes it. Its
// memory accesses reveal the scalar's digits.
struct VariableTimeTable {
  Span entries;

  static FW_INLINE constexpr i64 bytes(int bits) {
    return i64(sizeof(Addend)) * (256 / bits) << (bits - 1);
  }
  FW_INLINE int bits() const { return entries.size == bytes(16) ? 16 : 8; }
  FW_INLINE int windows() const { return 256 / bits(); }
  FW_INLINE bool fits() const {
    return entries.size == bytes(bits()) && u64(entries.data) % alignof(Addend) == 0;
  }

  template <class Word>
  FW_INLINE AddendOf<Word> pick(int window, Word index) const {
    const Addend* all = reinterpret_cast<const Addend*>(entries.data);
    return variable_time_pick(index * windows() + window,
                              [&](u32 at) -> const Addend& { return all[at]; });
  }
};

template <class Word>
FW_INLINE AddendOf<Word> or_identity(AddendOf<Word> q, Word identity) {
  FW_UNROLL
  for (int i = 0; i < 8; i++) {
    q.sum.word[i] = choose(identity, Word(one_half().word[i]), q.sum.word[i]);
    q.difference.word[i] = choose(identity, Word(one_half().word[i]), q.difference.word[i]);
    q.product.word[i] &= ~identity;
  }
  return q;
}

// Recodes the scalar into signed digits from 1 - half to half, and calls use(window, addend,
// negative) for each of them.
template <class Word, class Table, class Use>
FW_INLINE void for_each_digit(const Table& table, Words<Word> scalar, Use use) {
  const u32 half = 1 << (table.bits() - 1);
  Word carry = 0;
  FW_NO_UNROLL
  for (int window = 0; window < table.windows(); window++) {
    const Word digit = scalar.take_low(table.bits()) + carry;
    carry = (half - digit) >> 31;
    const Word negative = mask_of(carry), size = choose(negative, 2 * half - digit, digit);
    const AddendOf<Word> entry = table.pick(window, (size - 1) & (half - 1));
    use(window, or_identity(entry, mask_if_equal(size, 0)), negative);
  }
}

// Returns scalar P, where P is the table's point.
template <class Field, class Table>
FW_INLINE Extended<Field> multiple(const Table& table, const WordsOf<Field>& scalar) {
  Extended<Field> sum = {};
  for_each_digit(table, scalar, [&](int window, const auto& addend, auto negative) {
    sum = window ? add(sum, addend, negative) : Extended<Field>::of(addend, negative);
  });
  return sum;
}

// Returns sum - scalar P.
template <class Field, class Table>
FW_INLINE Extended<Field> subtract_multiple(Extended<Field> sum, const Table& table,
                                            const WordsOf<Field>& scalar) {
  for_each_digit(table, scalar, [&](int, const auto& addend, auto negative) {
    sum = add(sum, addend, ~negative);
  });
  return sum;
}

// Makes the table of one encoded point P. Row i of `out` gets the Addend of (i + 1) 2^(bits window)
// P for each window in turn. A point that is off the curve gives a table of no meaning.
template <class Field>
struct Tabulation : Needs {
  // This many windows share an inversion.
  static constexpr int RUN = 16;
  static constexpr int OPERANDS = 2, SLOT_ELEMENTS = 4 * RUN;
  Spans out, point;
  i64 bits;

  bool fits() const { return out.size % sizeof(Addend) == 0 && point.size == 32 && bits <= 16; }

  FW_INLINE void run(const Share<Field>& share) const {
    const auto pending = [&](int i) -> auto& { return share.template slot<Pending<Field>>(i); };
    const int windows = out.size / sizeof(Addend);
    FW_NO_UNROLL
    for (int i = 0; i < share.count; i++) {
      const auto item = share.item(i);
      Extended<Field> p;
      decode(p, load(row(point, item)));
      p = small_multiple(addend(p.x, p.y), index_of(item) + 1);
      FW_NO_UNROLL
      for (int first = 0; first < windows; first += RUN) {
        const auto make = [&](int window) -> Fractions<Field> {
          p = doubled(p, first + window ? bits : 0);
          return {p.x, p.y, p.z};
        };
        const auto finish = [&](int window, const Field& x, const Field& y) {
          const auto [sum, difference, product] = addend(x, y);
          const auto target = row(out, item);
          const int at = (first + window) * sizeof(Addend);
          store(target, sum, at), store(target, difference, at + 32);
          store(target, product, at + 64);
        };
        divide_all<Field>(smaller(+RUN, windows - first), pending, make, finish);
      }
    }
  }

  // The factor is below 2^bits.
  template <class Word>
  FW_INLINE Extended<Field> small_multiple(const AddendOf<Word>& q, Word factor) const {
    Extended<Field> sum = Extended<Field>::identity();
    FW_NO_UNROLL
    for (int bit = bits - 1; bit >= 0; bit--)
      sum = add(doubled(sum, 1), or_identity(q, mask_of(~factor >> bit & 1)), 0);
    return sum;
  }
};

}  // namespace curve
