// The product in GF(2^9) to GF(2^16), as three or four products in fields of bytes.
//
// Linear maps take each factor to a plane of bytes for each term, and the planes of the results
// back. plans.cpp chooses them. The products of the planes bound the speed.
#pragma once
#include "field/arithmetic/gf2.h"
#include "field/product.h"

namespace field {
namespace {

// `product` multiplies the planes in the arithmetic `Bytes`, and `Maps` is an arithmetic that takes
// its constants from tables.
template <class Bytes, class Maps, decltype(Kernels::product) product>
class BandOfPlanes {
 public:
  using Word = u16;
  static constexpr int WORDS = Bytes::BAND_WORDS, ROWS = 512;

  // The planes of a small product lie close together.
  BandOfPlanes(const Field& field, Window c, Window b)
      : plan_(field.byte_plan), maps_(*plan_.maps) {
    const i64 rows = smaller<i64>(ROWS, c.rows), depth = smaller<i64>(WORDS, b.rows);
    const i64 columns = smaller<i64>(COLUMNS, c.columns / sizeof(Word));
    u8* memory = static_cast<u8*>(large_workspace());
    const auto planes = [&](i64 height, i64 width) {
      const i64 stride = divide_up(width, CACHE_LINE) * CACHE_LINE + CACHE_LINE * (width > WORDS);
      const Stack stack = {{memory, height, width, stride}, plan_.terms, height * stride};
      memory += stack.count * stack.step;
      return stack;
    };
    left_ = planes(rows, depth), right_ = planes(depth, columns), sums_ = planes(rows, columns);
  }

  void pack(const Field&, Window a) { spread(left_, a); }

  void multiply(const Field&, Window c, Window b, Update update) {
    for (i64 left = 0; left < c.columns; left += COLUMNS * sizeof(Word)) {
      const Window out = part(c, 0, left, c.rows, COLUMNS * sizeof(Word));
      spread(right_, part(b, 0, left, b.rows, out.columns));
      // The planes have room for whole vectors, which are quicker unless the columns are few.
      i64& columns = right_.first.columns;
      const bool are_few =
          2 * columns <= BYTES || (columns <= Bytes::FEW_BYTES && 2 * BYTES <= c.rows);
      if (!are_few) columns = divide_up(columns, BYTES) * BYTES;
      sums_.first.rows = out.rows, sums_.first.columns = columns;
      for (int t = 0; t < plan_.terms; t++)
        product(*plan_.fields[t], sums_[t], left_[t], right_[t], Update::SET);
      gather(out, update);
    }
  }

 private:
  using Vector = typename Bytes::Vector;
  using Shorts = typename Bytes::Shorts;
  static constexpr int BYTES = Bytes::BYTES, COLUMNS = 512;
  static_assert(BytePlan::MOST_TERMS * (ROWS * WORDS + (WORDS + ROWS) * (COLUMNS + CACHE_LINE)) <=
                LARGE_BYTES);

  FW_INLINE Shorts map(int term, BytePlan::Map which, const typename Maps::Operand& bytes) const {
    return Shorts(maps_.add_product(Vector{}, maps_.factor(term * BytePlan::MAPS + which), bytes));
  }

  void spread(Stack& planes, Window matrix) const {
    planes.first.rows = matrix.rows, planes.first.columns = matrix.columns / sizeof(Word);
    const Stack to = planes;
    for (i64 row = 0; row < matrix.rows; row++) {
      prefetch(part(matrix, row + 4, 0, 1, matrix.columns));
      for (i64 at = 0; at < matrix.columns; at += BYTES) {
        typename Maps::Operand words;
        maps_.prepare(words,
                      Bytes::load(matrix.row(row) + at, smaller<i64>(BYTES, matrix.columns - at)));
        for (int t = 0; t < to.count; t++)
          Bytes::narrow(to[t].row(row) + at / 2, map(t, BytePlan::FROM_LOW, words) ^
                                                     map(t, BytePlan::FROM_HIGH, words) >> 8);
      }
    }
  }

  void gather(Window c, Update update) const {
    const Stack from = sums_;
    for (i64 row = 0; row < c.rows; row++) {
      prefetch(part(c, row + 4, 0, 1, c.columns));
      for (i64 at = 0; at < c.columns; at += BYTES) {
        Shorts low = {}, high = {};
        for (int t = 0; t < from.count; t++) {
          typename Maps::Operand sums;
          maps_.prepare(sums, Vector(Bytes::widen(from[t].row(row) + at / 2)));
          low ^= map(t, BytePlan::TO_LOW, sums), high ^= map(t, BytePlan::TO_HIGH, sums);
        }
        update_vector(maps_, c.row(row) + at, smaller<i64>(BYTES, c.columns - at),
                      Vector(low | high << 8), update);
      }
    }
  }

  const BytePlan& plan_;
  const Maps maps_;
  Stack left_, right_, sums_;
};

template <class Bytes, class Maps, decltype(Kernels::product) product>
void product_by_bytes(const Field& field, Window c, Window a, Window b, Update update) {
  BandOfPlanes<Bytes, Maps, product> band(field, c, b);
  in_bands(band, band.ROWS, field, c, a, b, update);
}

}  // namespace
}  // namespace field
