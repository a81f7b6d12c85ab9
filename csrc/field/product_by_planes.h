// The product in GF(2^m), as 3 to 63 products in GF(2).
//
// A block of each matrix becomes m planes of bits. For each term of the field's formula, a sum of
// planes of A is multiplied by the same sum of those of B, and the result is added to some planes
// of C. Those products bound the speed.
//
// A row is cut into as many runs as its words have bits, and bit i of a plane's word comes from run
// i. That mixes the columns, so the rows of B are mixed to match the columns of A.
#pragma once
#include "field/product_of_bits.h"
#include "field/transpose.h"

namespace field {
namespace {

// `Bits` is the band of a product in GF(2).
template <class Bits, class Word>
class ProductByPlanes {
 public:
  ProductByPlanes(const Field& field, Window c, Window b) : field_(field) {
    const i64 side = field.degree <= 4 ? 2 * LEAST_SIDE : LEAST_SIDE;
    rows_ = even_share(c.rows, side, 16), depth_ = even_share(b.rows, side, 64);
    vectors_ = even_share(divide_up(c.columns, BITS * BYTES), side / (8 * BYTES), 1);
  }

  // Returns roughly the cycles that `run` takes.
  i64 cycles(Window c, Window b) const {
    const i64 blocks = divide_up(c.rows, rows_) * divide_up(b.rows, depth_) *
                       divide_up(c.columns, vectors_ * BITS * BYTES);
    const i64 left = rows_ * divide_up(depth_, 8 * BYTES), right = depth_ * vectors_;
    const i64 out = rows_ * vectors_;
    const i64 sums = (left + right + 2 * out) * field_.degree * BYTES / 32;
    return blocks * (field_.bit_plan.terms * (Bits::cycles(rows_, depth_, vectors_) + sums + 300) +
                     (left + right + out) * BITS * 6);
  }

  void run(Window c, Window a, Window b, Update update) const {
    const i64 width = vectors_ * BITS * BYTES;
    for (i64 top = 0; top < c.rows; top += rows_)
      for (i64 left = 0; left < c.columns; left += width)
        multiply_block(part(c, top, left, rows_, width), part(a, top, 0, rows_, a.columns),
                       part(b, 0, left, b.rows, width), update);
  }

 private:
  using Vector = typename Bits::Vector;
  static constexpr int BYTES = Bits::BYTES, WORD = sizeof(Word), BITS = 8 * WORD, LEAST_SIDE = 1024;
  // Each matrix has a further plane, for a term's sum or product.
  static_assert(3 * (4 * (4 + 1)) * (LEAST_SIDE / 8 * LEAST_SIDE + CACHE_LINE) <= LARGE_BYTES);

  void multiply_block(Window c, Window a, Window b, Update update) const {
    const int degree = field_.degree;
    const i64 width = divide_up(c.columns, BITS * BYTES) * BYTES;
    u8* memory = static_cast<u8*>(large_workspace());
    const auto planes = [&](i64 rows, i64 bytes) {
      const i64 stride = divide_up(bytes, BYTES) * BYTES;
      const Stack stack = {{memory, rows, bytes, stride}, degree, rows * stride + CACHE_LINE};
      memory += (degree + 1) * stack.step;
      return stack;
    };
    const Stack sums = planes(c.rows, width);
    std::memset(sums.first.data, 0, degree * sums.step);
    u8* const factors = memory;
    for (i64 first = 0; first < b.rows; first += depth_, memory = factors) {
      const Window x = part(a, 0, first * WORD, a.rows, depth_ * WORD);
      const Window y = part(b, first, 0, depth_, b.columns);
      const i64 run = divide_up(y.rows, BITS);
      const Stack left = planes(c.rows, run * WORD), right = planes(run * BITS, width);
      for (i64 row = 0; row < x.rows; row++) spread(left, row, x, row);
      for (i64 row = 0; row < run * BITS; row++)
        spread(right, row % run * BITS + row / run, y, row);
      for (int t = 0; t < field_.bit_plan.terms; t++) add_term(sums, left, right, t);
    }
    for (i64 row = 0; row < c.rows; row++) gather(c, sums, row, update);
  }

  // Returns a window in which each plane is one row, from this one on.
  static FW_INLINE Window as_rows(Stack planes, int first) {
    return {planes[first].data, planes.count, planes.first.rows * planes.first.stride, planes.step};
  }

  static Window sum_of(Stack planes, u32 form) {
    if (!(form & (form - 1))) return planes[__builtin_ctz(form)];
    sum_picked_rows<Bits>(planes[planes.count].data, nullptr, as_rows(planes, 0), form);
    return planes[planes.count];
  }

  void add_term(Stack sums, Stack left, Stack right, int term) const {
    const u32 form = field_.bit_plan.forms[term], weight = field_.bit_plan.weights[term];
    const Window a = sum_of(left, form), b = sum_of(right, form);
    if (!(weight & (weight - 1)))
      return product_of_bits<Bits>(field_, sums[__builtin_ctz(weight)], a, b, Update::ADD);
    product_of_bits<Bits>(field_, sums[sums.count], a, b, Update::SET);
    for (int i = 0; i < sums.count; i++)
      if (weight >> i & 1)
        sum_picked_rows<Bits>(sums[i].data, sums[i].data, as_rows(sums, sums.count), 1);
  }

  // A row past the last counts as zero.
  __attribute__((noinline)) static void spread(Stack planes, i64 to, Window matrix, i64 row) {
    const i64 run = planes.first.columns, bytes = row < matrix.rows ? matrix.columns : 0;
    prefetch(part(matrix, row + 2, 0, 1, matrix.columns));
    for (i64 at = 0; at < run; at += BYTES) {
      Vector vectors[BITS];
      FW_UNROLL
      for (int i = 0; i < BITS; i++)
        vectors[i] = load_within<Bits>(matrix.row(row), i * run + at, bytes);
      transpose_lanes(vectors);
      FW_UNROLL
      for (int i = 0; i < BITS; i++)
        if (i < planes.count) set_word(planes[i].row(to) + at, 0, vectors[i]);
    }
  }

  __attribute__((noinline)) static void gather(Window c, Stack planes, i64 row, Update update) {
    const i64 run = planes.first.columns;
    prefetch(part(c, row + 2, 0, 1, c.columns));
    for (i64 at = 0; at < run; at += BYTES) {
      Vector vectors[BITS];
      FW_UNROLL
      for (int i = 0; i < BITS; i++)
        vectors[i] = i < planes.count ? word_at<Vector>(planes[i].row(row) + at, 0) : Vector{};
      transpose_lanes(vectors);
      FW_UNROLL
      for (int i = 0; i < BITS; i++)
        if (const i64 left = i * run + at; left < c.columns) {
          if (update != Update::SET) vectors[i] ^= load_within<Bits>(c.row(row), left, c.columns);
          Bits::store(c.row(row) + left, vectors[i], smaller<i64>(BYTES, c.columns - left));
        }
    }
  }

  const Field& field_;
  i64 rows_, depth_, vectors_;  // These are the sides of a block. A vector is one of a plane.
};

// `product` takes the shapes that are too small to repay planes. It spends about so many quarters
// of a cycle on each row of A and vector of B.
template <class Bits, class Word, int QUARTER_CYCLES, decltype(Kernels::product) product>
void product_by_planes(const Field& field, Window c, Window a, Window b, Update update) {
  const i64 rows = c.rows + smaller<i64>(c.rows - 1, 4);  // Preparing B counts as these.
  const i64 cycles = rows * b.rows * divide_up(c.columns, Bits::BYTES) * QUARTER_CYCLES / 4;
  if (field.bit_plan.terms && cycles > 1000 * field.bit_plan.terms)
    if (const ProductByPlanes<Bits, Word> planes(field, c, b); planes.cycles(c, b) < cycles)
      return planes.run(c, a, b, update);
  product(field, c, a, b, update);
}

}  // namespace
}  // namespace field
