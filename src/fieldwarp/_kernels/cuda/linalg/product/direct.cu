// Products straight from the operands, in any field: for cards without suitable tensor cores, and
// on all cards for stacks and for small or thin shapes.
//
// A thread makes ROWS rows by WORDS words of C, and neighbours take neighbouring columns, so they
// read B together and share A's factors. The integer units bound the speed, or memory if C has few
// rows and B few too.
#include "linalg/arithmetic/fields.cuh"
#include "linalg/product/mode.cuh"
#include "linalg/product/operands.cuh"
#include "threads.cuh"

namespace product {

// C has `count` matrices: one for each of the `pieces` of each product, which are `depth` long.
template <class Field, int ROWS, int WORDS>
__global__ void __launch_bounds__(128, WORDS == 1 ? FW_BLOCKS(6, 4) : FW_BLOCKS(3, 2))
    direct(Stack cs, Stack as, Stack bs, i64 count, i64 pieces, i64 depth, Mode mode, Field field) {
  using Elements = WordArray<WordOf<Field>, WORDS>;
  const i64 across = divide_up(cs.first.columns, Elements::BYTES);
  const i64 down = divide_up(cs.first.rows, ROWS), band = grid_thread() / across;
  const i64 matrix = band < down ? 0 : band / down;
  if (matrix >= count) return;
  const i64 top = (band - matrix * down) * ROWS;
  const i64 left = (grid_thread() - band * across) * Elements::BYTES;
  const i64 member = pieces > 1 ? u32(matrix) / u32(pieces) : matrix;
  const i64 start = (matrix - member * pieces) * depth;
  const Window a = as[member], whole = bs[member];
  const Window b = {whole.row(start), smaller(depth, whole.rows - start), whole.columns,
                    whole.stride};

  const u8* factors[ROWS];  // Rows past the end repeat the last one, and are not stored.
  FW_UNROLL
  for (int i = 0; i < ROWS; i++)
    factors[i] = a.row(smaller(top + i, a.rows - 1)) + start * Field::BITS / 8;

  ProductSum<Field> sums[ROWS][WORDS] = {};
  const auto add_row = [&](i64 k, const Elements elements) {
    typename Field::Operand operands[WORDS];
    FW_UNROLL
    for (int w = 0; w < WORDS; w++)
      operands[w] = ProductSum<Field>::operand(field, elements.word[w]);
    FW_UNROLL
    for (int i = 0; i < ROWS; i++) {
      const auto factor = field.factor(Packing<Field::BITS>::element(factors[i], k));
      FW_UNROLL
      for (int w = 0; w < WORDS; w++) sums[i][w].add(field, factor, operands[w]);
    }
  };

  // With no test in the way, the loads of several rows are in flight at once.
  constexpr int UNROLLED = WORDS == 1 || Field::BITS == 1 ? 8 : Field::BITS == 16 ? 1 : 2;
  i64 k = 0;
  if (left + Elements::BYTES <= b.columns && (u64(b.data) | b.stride) % alignof(Elements) == 0) {
    FW_NO_UNROLL
    for (i64 group = 0; group < b.rows / UNROLLED; group++, k += UNROLLED) {
      FW_UNROLL
      for (int j = 0; j < UNROLLED; j++)
        add_row(group * UNROLLED + j, *reinterpret_cast<const Elements*>(b.row(k + j) + left));
    }
  }
  FW_NO_UNROLL
  for (; k < b.rows; k++) add_row(k, Elements::load(b.row(k), b.columns, left));

  const auto finish = [&](int i, const ProductSum<Field>(&of_row)[WORDS]) {
    Elements totals;
    FW_UNROLL
    for (int w = 0; w < WORDS; w++) totals.word[w] = of_row[w].total(field);
    deliver(field, mode, cs[matrix], top + i, left, totals);
  };
  if constexpr (sizeof(ProductSum<Field>) == sizeof(WordOf<Field>)) {
    FW_UNROLL
    for (int i = 0; i < ROWS; i++) finish(i, sums[i]);
  } else {
    // Reducing such sums takes much code, so the rows move up through one copy of it.
    FW_NO_UNROLL
    for (int i = 0; i < ROWS; i++) {
      finish(i, sums[0]);
      FW_UNROLL
      for (int j = 0; j < (ROWS - 1) * WORDS; j++)
        sums[j / WORDS][j % WORDS] = sums[j / WORDS + 1][j % WORDS];
    }
  }
}

}  // namespace product
