// The kernels under sums and products along an axis. Memory bounds the speed of the sums.
//
// A Total adds up vectors lane by lane, TERMS at a time and at most MOST_TERMS in all. Where a sum
// of two is dear, it reduces only at the end.
#pragma once
#include "field/elementwise.h"
#include "field/short_rows.h"

namespace field {
namespace {

constexpr int TERMS = 8, MOST_TERMS = 256;

template <class Vector, class Add>
FW_INLINE Vector add_in_pairs(const Vector* terms, Add add) {
  static_assert(TERMS == 8);
  const auto four = [&](const Vector* x) { return add(add(x[0], x[1]), add(x[2], x[3])); };
  return add(four(terms), four(terms + 4));
}

template <class Arithmetic>
struct Total {
  using Vector = typename Arithmetic::Vector;

  FW_INLINE void clear(const Arithmetic&) { sum = Vector{}; }

  FW_INLINE void add(const Arithmetic& arithmetic, const Vector (&terms)[TERMS]) {
    sum = arithmetic.add(
        sum, add_in_pairs(terms, [&](Vector a, Vector b) { return arithmetic.add(a, b); }));
  }

  FW_INLINE Vector value(const Arithmetic&) const { return sum; }

  Vector sum;
};

// This keeps the sum of the words, which wraps around, and that of their upper halves.
template <class Isa>
struct Total<Gfp64<Isa>> {
  using Vector = typename Isa::Vector;
  using Longs = typename Isa::Longs;

  FW_INLINE void clear(const Gfp64<Isa>&) { words = upper = Longs{}; }

  FW_INLINE void add(const Gfp64<Isa>&, const Vector (&terms)[TERMS]) {
    FW_UNROLL
    for (const Vector& term : terms) words += Longs(term), upper += Longs(term) >> 32;
  }

  FW_INLINE Vector value(const Gfp64<Isa>& arithmetic) const {
    const gfp64::Modulus modulus = arithmetic.modulus;
    return arithmetic.times(modulus.from_scaled(modulus.square),
                            arithmetic.reduce_halves(words - (upper << 32), upper));
  }

  Longs words, upper;
};

// This keeps the sums of the quotients by each power of p. Those may wrap around, since the sums of
// the digits that follow from them do not.
template <class Isa>
struct Total<Gfpm<Isa>> {
  using Vector = typename Isa::Vector;
  using Shorts = typename Isa::Shorts;
  static_assert(MOST_TERMS * 255 < 1 << 16);

  FW_INLINE void clear(const Gfpm<Isa>& arithmetic) {
    for (int i = 0; i < arithmetic.degree; i++) quotients[i] = Shorts(Isa::held(Vector{}));
  }

  FW_INLINE void add(const Gfpm<Isa>& arithmetic, const Vector (&terms)[TERMS]) {
    const auto sum = [](auto* x) {
      return Shorts(
          add_in_pairs(x, [](auto a, auto b) { return decltype(a)(Shorts(a) + Shorts(b)); }));
    };
    quotients[0] += sum(terms);
    arithmetic.each_quotient(terms, sum, [&](Shorts more, int i) { quotients[i] += more; });
  }

  FW_INLINE Vector value(const Gfpm<Isa>& arithmetic) const {
    Shorts element = {}, higher = {};
    for (int i = arithmetic.degree; i--; higher = quotients[i])
      element = element * arithmetic.p + arithmetic.remainder(quotients[i] - higher * arithmetic.p);
    return Vector(element);
  }

  Shorts quotients[gfpm::MOST_DIGITS];
};

// Adds at most TERMS vectors that are `step` bytes apart.
template <class Arithmetic>
FW_INLINE void add_vectors(const Arithmetic& arithmetic, Total<Arithmetic>& total, const u8* from,
                           i64 step, i64 count) {
  typename Arithmetic::Vector terms[TERMS];
  FW_UNROLL
  for (int i = 0; i < TERMS; i++)
    terms[i] = i < count ? Arithmetic::load(from + i * step, Arithmetic::BYTES)
                         : typename Arithmetic::Vector{};
  total.add(arithmetic, terms);
}

// Adds some rows, of a vector or more, to `out`. The last vector ends with its row.
template <class Arithmetic>
void add_rows(const Arithmetic arithmetic, u8* out, Window rows) {
  using Vector = typename Arithmetic::Vector;
  constexpr int BYTES = Arithmetic::BYTES, MOST_VECTORS = 4096 / BYTES;
  Total<Arithmetic> totals[MOST_VECTORS];
  const Vector rest = last_bytes<Vector>(rows.columns % BYTES);
  for (i64 top = 0; top < rows.rows; top += MOST_TERMS)
    for (i64 left = 0; left < rows.columns; left += MOST_VECTORS * BYTES) {
      const Window block = part(rows, top, left, MOST_TERMS, MOST_VECTORS * BYTES);
      const i64 vectors = divide_up(block.columns, BYTES);
      const auto place = [&](i64 v) { return smaller(v * BYTES, block.columns - BYTES); };
      for (i64 v = 0; v < vectors; v++) totals[v].clear(arithmetic);
      i64 row = 0;
      // Rows that lie far apart go together, so that each of them continues a stream of its own.
      const i64 apart = block.rows / TERMS;
      for (i64 i = 0; i < apart; i++, row += TERMS)
        for (i64 v = 0; v < vectors; v++)
          add_vectors(arithmetic, totals[v], block.row(i) + place(v), apart * block.stride, TERMS);
      for (i64 v = 0; v < vectors; v++) {
        if (row < block.rows)
          add_vectors(arithmetic, totals[v], block.row(row) + place(v), block.stride,
                      block.rows - row);
        Vector sum = totals[v].value(arithmetic);
        if (place(v) < v * BYTES) sum &= rest;
        u8* const to = out + left + place(v);
        Arithmetic::store(to, arithmetic.add(Arithmetic::load(to, BYTES), sum), BYTES);
      }
    }
}

template <class Arithmetic>
void accumulate(const Field& field, elementwise::Fold fold, Window out, Stack stack) {
  using Vector = typename Arithmetic::Vector;
  const Arithmetic arithmetic(field);
  for (i64 i = 0; i < stack.count; i++) {
    u8* const to = out.row(i);
    if (fold == elementwise::SUM && stack.first.rows >= TERMS && out.columns >= Arithmetic::BYTES) {
      add_rows(arithmetic, to, stack[i]);
      continue;
    }
    for (i64 row = 0; row < stack.first.rows; row++)
      if (fold == elementwise::PRODUCT)
        multiply_words(arithmetic, to, to, stack[i].row(row), out.columns);
      else
        map_vectors<Arithmetic>(to, to, stack[i].row(row), out.columns,
                                [&](Vector u, Vector v)
                                    FW_INLINED { return arithmetic.add(u, v); });
  }
}

template <class Arithmetic>
void sum_short_rows_of(const Field& field, u8* out, Window matrix) {
  using Vector = typename Arithmetic::Vector;
  using Word = typename Arithmetic::Word;
  const Arithmetic arithmetic(field);
  sum_short_rows<Arithmetic, Word>(
      matrix, [](Vector words) { return words; },
      [&](Vector a, Vector b) FW_INLINED { return arithmetic.add(a, b); },
      [=](i64 top, Vector* sums, i64 rows) {
        if constexpr (Arithmetic::PER_WORD > 1)
          for (i64 v = 0; v * Arithmetic::BYTES < rows; v++)
            sums[v] = Arithmetic::ones_in_bytes(sums[v]) & 0x01010101;
        std::memcpy(out + top * sizeof(Word), sums, rows * sizeof(Word));
      });
}

// Each long row first becomes a short one, of one vector.
template <class Arithmetic>
void sum_rows(const Field& field, u8* out, Window matrix) {
  using Vector = typename Arithmetic::Vector;
  using Word = typename Arithmetic::Word;
  constexpr int BYTES = Arithmetic::BYTES, ROWS = 512, AHEAD = 2048;
  if (matrix.columns <= SHORT_ROW_BYTES<Word>)
    return sum_short_rows_of<Arithmetic>(field, out, matrix);
  const Arithmetic arithmetic(field);
  const i64 vectors = matrix.columns / BYTES;
  const Vector rest = last_bytes<Vector>(matrix.columns % BYTES);
  Vector sums[ROWS];
  for (i64 top = 0; top < matrix.rows; top += ROWS) {
    const int rows = smaller<i64>(ROWS, matrix.rows - top);
    for (int i = 0; i < rows; i++) {
      const u8* const row = matrix.row(top + i);
      Vector sum = {};
      for (i64 v = 0; v < vectors;) {
        const i64 end = smaller(v + MOST_TERMS, vectors);
        Total<Arithmetic> total;
        total.clear(arithmetic);
        for (; v + TERMS <= end; v += TERMS) {
          FW_UNROLL
          for (int at = 0; at < TERMS * BYTES; at += LARGEST_VECTOR)
            __builtin_prefetch(row + v * BYTES + at + AHEAD);
          add_vectors(arithmetic, total, row + v * BYTES, BYTES, TERMS);
        }
        if (v < end) add_vectors(arithmetic, total, row + v * BYTES, BYTES, end - v);
        const Vector more =
            end > MOST_TERMS ? sum : Arithmetic::load(row + matrix.columns - BYTES, BYTES) & rest;
        sum = arithmetic.add(more, total.value(arithmetic)), v = end;
      }
      sums[i] = sum;
    }
    sum_short_rows_of<Arithmetic>(field, out + top * sizeof(Word),
                                  {reinterpret_cast<u8*>(sums), rows, BYTES, BYTES});
  }
}

}  // namespace
}  // namespace field
