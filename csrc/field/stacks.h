// Elimination of each matrix of a stack, in the blocks of reduce.h.
#pragma once
#include "field/product.h"
#include "field/reduce.h"

namespace field {
namespace {

// A group of matrices goes through its columns together, so that its pivots share one inversion.
constexpr int MOST_IN_GROUP = 32, GROUP_BYTES = 32 << 10;
static_assert(2 * GROUP_BYTES / SECTION <= MOST_PIVOTS);  // Several matrices have no more rows.

// The first strip has the columns that fill no vector, since pivots soon leave that strip behind.
// Its other lanes repeat the next columns, and are never used.
template <class Block>
struct Columns {
  static constexpr int BYTES = Block::BYTES;

  FW_INLINE explicit Columns(Window matrix)
      : bytes(matrix.columns),
        lead((bytes - 1) % BYTES + 1),
        count(Block::width_of(matrix)),
        leading(Block::width_of({nullptr, 0, lead, 0})) {}

  FW_INLINE u64 place_of(u64 column) const {
    return column < leading ? column : column - leading + Block::PER_STRIP;
  }

  FW_INLINE void read(const Block& block, i64 row, const u8* from) const {
    block.read(row, 0, from, smaller<i64>(BYTES, bytes));
    block.read(row, 1, from + lead, bytes - lead);
  }

  FW_INLINE void write(const Block& block, i64 row, u8* to) const {
    block.write(row, 0, to, smaller<i64>(BYTES, bytes));
    block.write(row, 1, to + lead, bytes - lead);
  }

  const i64 bytes, lead;
  const u64 count, leading;  // These count columns.
};

// Returns whether this strip is zero in every row that has no pivot.
template <class Arithmetic>
FW_INLINE bool is_spent(const Block<Arithmetic>& block, i64 strip) {
  typename Arithmetic::Vector any = {};
  for (i64 row = block.rank; row < block.rows; row++) any |= block.strip(strip)[row];
  return !across_longs<false>(any);
}

// Each of `products` becomes the product of a matrix's pivots, negated for each exchange of rows.
// The column of matrix g's pivot i goes to pivots[i count + g].
template <bool IS_ORDERED, class Arithmetic>
__attribute__((noinline)) void reduce_group(const Field& field, Block<Arithmetic>* blocks,
                                            int count, const Columns<Block<Arithmetic>> columns,
                                            Window orders, typename Arithmetic::Element* products,
                                            int* pivots) {
  using Block = Block<Arithmetic>;
  using Element = typename Block::Element;
  const Arithmetic arithmetic(field);
  const i64 rows = blocks->rows;
  for (int g = 0; g < count; g++) products[g] = 1;
  const i64 steps = IS_ORDERED ? orders.columns / sizeof(int) : columns.count;
  for (i64 step = 0, missing = count * rows, looked = 0; step < steps && missing; step++) {
    const auto column_of = [&](int g) -> u64 {
      return IS_ORDERED ? word_at<int>(orders.row(g), step) : step;
    };
    typename Block::Word leading[MOST_IN_GROUP], inverses[MOST_IN_GROUP], any = 0;
    for (int g = 0; g < count; g++) {
      const u64 column = columns.place_of(column_of(g));
      const i64 row = blocks[g].raise_pivot(column);
      any |= leading[g] = row == rows ? 0 : Block::element(blocks[g].pivot_vector(column), column);
      if (blocks[g].rank < row && row < rows)
        products[g] = arithmetic.subtract(Element(0), products[g]);
    }
    if (!IS_ORDERED && !any) {
      const u64 place = columns.place_of(step), strip = place / Block::PER_STRIP;
      int spent = 0;
      // Once a look has failed, the strip has a pivot to come.
      while (missing != looked && spent < count && is_spent(blocks[spent], strip)) spent++;
      if (spent == count) step = columns.leading + strip * Block::PER_STRIP - 1;
      looked = spent == count ? 0 : missing;
      continue;
    }
    arithmetic.invert(inverses, leading, count);
    for (int g = 0; g < count; g++) {
      if (!leading[g]) continue;
      const u64 column = columns.place_of(column_of(g));
      products[g] = arithmetic.multiply(products[g], Element(leading[g]));
      pivots[blocks[g].rank * count + g] = column_of(g);
      blocks[g].eliminate(arithmetic, column, inverses[g],
                          IS_ORDERED ? 0 : column / Block::PER_STRIP);
      missing--;
    }
  }
}

// Writes the solution of a reduced system whose right side starts at strip `side`, with zeros for
// the free unknowns. Returns whether there is a solution, and otherwise writes only zeros. The
// pivots' columns are `step` apart.
template <class Arithmetic>
FW_INLINE bool write_solution(const Block<Arithmetic>& block, i64 side, const int* pivots, int step,
                              Window solution) {
  bool solved = true;
  for (i64 s = side; s < block.strips; s++) solved &= is_spent(block, s);

  if (!solution.columns) return solved;
  if (!solved || block.rank < solution.rows)
    for (i64 row = 0; row < solution.rows; row++)
      std::memset(solution.row(row), 0, solution.columns);
  for (i64 row = 0; solved && row < block.rank; row++)
    if (const i64 unknown = pivots[row * step]; unknown < solution.rows)
      block.write(row, side, solution.row(unknown), solution.columns);
  return solved;
}

template <class Arithmetic>
void reduce_stack(const Field& field, Stack a, Stack b, Window orders, StackResults out) {
  using Block = Block<Arithmetic>;
  const i64 rows = a.first.rows, side = Block::strips_of(a.first);
  const i64 strips = side + Block::strips_of(b.first);
  const i64 group =
      smaller<i64>(MOST_IN_GROUP, divide_up(GROUP_BYTES, rows * strips * Block::BYTES));
  const Scratch scratch(group * rows * strips * Block::BYTES);
  const auto vectors = reinterpret_cast<typename Block::Vector*>(scratch.data);
  const Columns<Block> columns(a.first);
  Block blocks[MOST_IN_GROUP];
  typename Block::Element products[MOST_IN_GROUP];
  int pivots[MOST_PIVOTS];
  for (i64 first = 0; first < a.count; first += group) {
    const int count = smaller(group, a.count - first);
    for (int g = 0; g < count; g++) {
      const Block& block = blocks[g] = {vectors + g * rows * strips, rows, strips, 0};
      for (i64 row = 0; row < rows; row++) {
        columns.read(block, row, a[first + g].row(row));
        if (b.first.data) {
          block.read(row, side, b[first + g].row(row), b.first.columns);
        } else if (side < strips) {
          block.clear(row, side, strips);
          Block::set_element(block.strip(side + row / Block::PER_STRIP)[row], row, 1);
        }
      }
    }
    if (orders.data)
      reduce_group<true>(field, blocks, count, columns,
                         part(orders, first, 0, count, orders.columns), products, pivots);
    else
      reduce_group<false>(field, blocks, count, columns, {}, products, pivots);
    for (int g = 0; g < count; g++) {
      const Block& block = blocks[g];
      const i64 index = first + g;
      for (i64 row = 0; row < out.forms.first.rows; row++)
        columns.write(block, row, out.forms[index].row(row));
      if (out.solved)
        out.solved[index] = write_solution(block, side, pivots + g, count, out.solutions[index]);
      for (i64 i = 0; i < out.pivots.columns / i64(sizeof(int)); i++)
        set_word<int>(out.pivots.row(index), i, i < block.rank ? pivots[i * count + g] : -1);
      if (out.ranks) out.ranks[index] = block.rank;
      if (out.determinants)
        set_word<typename Block::Word>(out.determinants, index,
                                       block.rank < rows ? 0 : products[g]);
    }
  }
}

}  // namespace
}  // namespace field
