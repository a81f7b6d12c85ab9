// A product with only a few terms in each row, which would not repay converting its operands.
//
// A few vectors of each row of B are prepared, and multiplied as in elimination. The arithmetic's
// own multiplication bounds the speed.
#pragma once
#include "field/product.h"

namespace field {
namespace {

// `product` takes the other shapes. Its conversions cost as much as so many terms here, for each
// row and for each vector of C. A plan with many residues counts a vector up to three times.
//
// Where operands are tables, which soon fill the first-level cache, a few columns after the last
// whole vector go along with that one, in a far shorter vector.
template <template <class> class Family, class Isa, int FOR_A_ROW, int FOR_A_VECTOR,
          decltype(Kernels::product) product>
void product_by_terms(const Field& field, Window c, Window a, Window b, Update update) {
  using Arithmetic = Family<Isa>;
  using Operand = typename Arithmetic::Operand;
  constexpr bool ARE_TABLES = sizeof(Operand) >= 16 * Isa::BYTES;
  using Tail = Family<std::conditional_t<ARE_TABLES, Vectors<8>, Isa>>;
  using Vector = typename Arithmetic::Vector;
  using Word = typename Arithmetic::Word;
  // A square B, which is all that a product in place can have, is prepared at once.
  constexpr int BYTES = Arithmetic::BYTES, MOST = FOR_A_ROW + 4 * 3 * FOR_A_VECTOR;
  static_assert(MOST * (sizeof(Operand) + sizeof(typename Tail::Operand)) <= BLOCK_BYTES);
  static_assert(FOR_A_ROW / 4 + 3 * FOR_A_VECTOR <= 4 * BYTES / sizeof(Word));
  const i64 for_a_vector = FOR_A_VECTOR * smaller(1 + field.residue_plan.count / 10, 3);
  const i64 rest = c.columns % BYTES;
  const i64 extra = ARE_TABLES && c.columns > BYTES && rest <= Tail::BYTES ? rest : 0;
  const i64 columns = c.columns - extra;
  if ((b.rows - for_a_vector) * divide_up(columns, BYTES) > FOR_A_ROW || !b.rows)
    return product(field, c, a, b, update);

  const Arithmetic arithmetic(field);
  const Tail tail(field);
  Operand* const operands = static_cast<Operand*>(workspace());
  const auto tails = reinterpret_cast<typename Tail::Operand*>(operands + MOST);
  for (i64 k = 0; extra && k < b.rows; k++)
    tail.prepare(tails[k], Tail::load(b.row(k) + columns, extra));
  const i64 width = (FOR_A_ROW + 4 * for_a_vector) / b.rows * BYTES;
  for (i64 left = 0; left < columns; left += width) {
    const i64 bytes = smaller(width, columns - left), vectors = divide_up(bytes, BYTES);
    const bool has_tail = extra && left + bytes == columns;
    for (i64 v = 0; v < vectors; v++)
      for (i64 k = 0; k < b.rows; k++)
        arithmetic.prepare(operands[v * b.rows + k],
                           load_within<Arithmetic>(b.row(k) + left, v * BYTES, bytes));
    for (i64 row = 0; row < c.rows; row++) {
      Vector sums[MOST];
      typename Tail::Vector end = {};
      const auto sum_terms = [&](i64 v, bool with_tail) FW_INLINED {
        Vector sum = {};
        for (i64 k = 0; k < b.rows; k++) {
          const Word word = word_at<Word>(a.row(row), k);
          sum = arithmetic.add_product(sum, arithmetic.factor(word), operands[v * b.rows + k]);
          if (with_tail) end = tail.add_product(end, tail.factor(word), tails[k]);
        }
        sums[v] = sum;
      };
      for (i64 v = 0; v < vectors - has_tail; v++) sum_terms(v, false);
      if (has_tail) {
        sum_terms(vectors - 1, true);
        update_vector(tail, c.row(row) + columns, extra, end, update);
      }
      for (i64 v = 0; v < vectors; v++)
        update_vector(arithmetic, c.row(row) + left + v * BYTES,
                      smaller<i64>(BYTES, bytes - v * BYTES), sums[v], update);
    }
  }
}

}  // namespace
}  // namespace field
