// Products in GF(2) to GF(256) whose columns would leave most of a vector empty.
//
// A matrix times one or a few vectors is a dot product for each row, and memory bounds its speed.
// With more columns, the transposes are multiplied instead, and transposing A bounds the speed.
#pragma once
#include "field/transpose.h"

namespace field {
namespace {

// Each bit of an element of B becomes a mask, which picks the terms of a sum of its own. The sums
// of a row are then weighted by the powers of x.
template <class Isa, class Arithmetic>
void product_by_dots(const Field& field, Window c, Window a, Window b, i64 columns, Update update) {
  using Vector = typename Arithmetic::Vector;
  constexpr int BYTES = Arithmetic::BYTES, PER_BYTE = Arithmetic::PER_WORD, BITS = 8 / PER_BYTE;
  constexpr int MASK_BYTES = 24 << 10;  // So much stays in the first-level cache.
  const Arithmetic arithmetic(field);
  const i64 most = even_share(a.columns, MASK_BYTES / BITS / columns / BYTES * BYTES, BYTES);
  const auto masks = static_cast<Vector(*)[BITS]>(workspace());
  for (i64 first = 0; first < a.columns; first += most) {
    const i64 bytes = smaller(most, a.columns - first), vectors = divide_up(bytes, BYTES);
    const Window turned = {static_cast<u8*>(thin_workspace()), columns, bytes, bytes};
    transpose<Isa, PER_BYTE>(turned, part(b, first * PER_BYTE, 0, bytes * PER_BYTE, b.columns));
    for (i64 j = 0; j < columns; j++)
      for (i64 v = 0; v < vectors; v++) {
        const Vector elements = load_within<Arithmetic>(turned.row(j), v * BYTES, bytes);
        for (int i = 0; i < BITS; i++) {
          const Vector ones = elements >> i & 0x01010101;
          masks[j * vectors + v][i] = BITS == 1 ? elements : (ones << 8) - ones;
        }
      }

    for (i64 row = 0; row < c.rows; row++) {
      const u8* const terms = a.row(row) + first;
      const Vector last = load_within<Arithmetic>(terms, (vectors - 1) * BYTES, bytes);
      u64 dots = from_term(first, update) == Update::SET ? 0 : load_long(c.row(row), c.columns);
      for (i64 j = 0; j < columns; j++) {
        const auto own = masks + j * vectors;
        Vector sums[BITS];
        FW_UNROLL
        for (int i = 0; i < BITS; i++) sums[i] = last & own[vectors - 1][i];
#pragma GCC unroll 2
        for (i64 v = 0; v < vectors - 1; v++) {
          __builtin_prefetch(terms + 2 * a.stride + v * BYTES, 0, 2);
          const Vector some = Arithmetic::held(word_at<Vector>(terms, v));
          FW_UNROLL
          for (int i = 0; i < BITS; i++) sums[i] ^= some & own[v][i];
        }
        if constexpr (BITS > 1) {
          FW_UNROLL
          for (int i = BITS - 1; i > 0; i--) sums[i - 1] ^= arithmetic.times_x(sums[i]);
        }
        u64 sum = across_longs<true>(*sums);
        sum ^= sum >> 32, sum ^= sum >> 16;
        dots ^= u64(BITS == 1 ? __builtin_parity(u16(sum)) : u8(sum ^ sum >> 8)) << BITS * j;
      }
      store_long(c.row(row), dots, c.columns);
    }
  }
}

template <class Isa, int PER_BYTE, decltype(Kernels::product) product>
void product_of_transposes(const Field& field, Window c, Window a, Window b, Update update) {
  // A block of A has a tile's rows, and this many bytes of each.
  constexpr int ROWS = PER_BYTE * CACHE_LINE, BYTES = 2048 / PER_BYTE, PART = THIN_BYTES / 3;
  static_assert(ROWS * BYTES <= PART && BYTES >= IN_PLACE_WORDS);
  u8* const memory = static_cast<u8*>(thin_workspace());
  const i64 columns = c.columns * PER_BYTE, most = PART / columns / BYTES * BYTES;
  for (i64 first = 0; first < a.columns; first += most) {
    const Window terms = part(b, first * PER_BYTE, 0, most * PER_BYTE, b.columns);
    const i64 bytes = divide_up(terms.rows, PER_BYTE);
    const Window left = {memory, columns, bytes, bytes};
    transpose<Isa, PER_BYTE>(left, terms);
    for (i64 top = 0; top < c.rows; top += ROWS) {
      const Window out = part(c, top, 0, ROWS, c.columns);
      const i64 width = divide_up(out.rows, PER_BYTE * Isa::BYTES) * Isa::BYTES;
      const Window sums = {memory + PART, columns, width, CACHE_LINE};
      const Update how = from_term(first, update);
      if (how != Update::SET) transpose<Isa, PER_BYTE>(sums, out);
      for (i64 at = 0; at < bytes; at += BYTES) {
        const i64 depth = smaller<i64>(BYTES * PER_BYTE, terms.rows - at * PER_BYTE);
        const Window right = {memory + 2 * PART, depth, width, CACHE_LINE};
        transpose<Isa, PER_BYTE>(right, part(a, top, first + at, ROWS, BYTES));
        product(field, sums, part(left, 0, at, columns, BYTES), right, from_term(at, how));
      }
      transpose<Isa, PER_BYTE>(out, sums);
    }
  }
}

// Returns the number of columns up to the last that may be in use. Bits that pad a row are zero.
template <int PER_BYTE>
FW_INLINE i64 used_columns(Window matrix) {
  if (PER_BYTE == 1) return matrix.columns;
  u8 used = 1;
  for (i64 row = 0; row < matrix.rows; row++) used |= matrix.row(row)[matrix.columns - 1];
  return 8 * (matrix.columns - 1) + 32 - __builtin_clz(used);
}

// `product` takes the shapes that suit it better. Rows of C of up to FEW_BYTES repay transposing.
template <class Isa, class Arithmetic, decltype(Kernels::product) product, int FEW_BYTES>
void product_of_any_width(const Field& field, Window c, Window a, Window b, Update update) {
  constexpr int PER_BYTE = Arithmetic::PER_WORD, BITS = 8 / PER_BYTE;
  constexpr int LEAST_ROWS = PER_BYTE > 1 ? 80 : Isa::BYTES;  // Fewer are not transposed.
  if (a.columns < SECTION) return product(field, c, a, b, update);
  if (c.columns <= 3 && c.rows >= 4) {
    // These are the cycles for a row: of one dot product, and of the other ways.
    const i64 vectors = divide_up(a.columns, Isa::BYTES), dot = (vectors + 10) * (BITS + 1) / 2 + 4;
    const i64 otherwise = (c.rows < LEAST_ROWS ? 40 : 13) * vectors + 30;
    const i64 columns = used_columns<PER_BYTE>(b);
    if (columns * dot < otherwise)
      return product_by_dots<Isa, Arithmetic>(field, c, a, b, columns, update);
  }
  if (c.rows >= LEAST_ROWS && c.columns <= smaller<i64>(c.rows / (2 * PER_BYTE), FEW_BYTES))
    return product_of_transposes<Isa, PER_BYTE, product>(field, c, a, b, update);
  product(field, c, a, b, update);
}

}  // namespace
}  // namespace field
