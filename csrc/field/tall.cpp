// Elimination of tall matrices, a piece of their rows at a time. The rows that have pivots stand
// for all before them, and go on top of the next piece. So the work stays in the second-level
// cache.
#include <algorithm>
#include <cstring>
#include <vector>

#include "field/field.h"

namespace field {
namespace {

// A piece takes this much once its rows are padded, but has many more rows than it can have pivots.
constexpr i64 PIECE_BYTES = 256 << 10, LEAST_ROWS_FOR_A_PIVOT = 16;
// Fewer pieces of that height would not repay their buffers.
constexpr i64 LEAST_PIECES = 2;

void copy_rows(Window to, Window from) {
  if (!from.columns) return;
  if (from.stride == from.columns && to.stride == from.columns)
    std::memcpy(to.data, from.data, from.rows * from.columns);
  else
    for (i64 row = 0; row < from.rows; row++) std::memcpy(to.row(row), from.row(row), from.columns);
}

void clear(Window window) {
  if (!window.columns) return;
  if (window.stride == window.columns)
    std::memset(window.data, 0, window.rows * window.columns);
  else
    for (i64 row = 0; row < window.rows; row++) std::memset(window.row(row), 0, window.columns);
}

// This holds a matrix of its own.
struct Buffer : Window {
  Buffer(i64 rows, i64 bytes) : memory(rows * bytes) {
    Window::operator=({memory.data(), rows, bytes, bytes});
  }

  Stack first_rows(i64 count) const { return {part(*this, 0, 0, count, columns), 1, 0}; }

  std::vector<u8> memory;
};

}  // namespace

i64 rows_of_a_piece(const Field& field, Window a, Window b) {
  const i64 least = LEAST_ROWS_FOR_A_PIVOT * (a.columns / field.word_bytes * field.per_word);
  if (!least || a.rows <= LEAST_PIECES * least || (b.columns && !b.data)) return a.rows;
  return std::min(a.rows, std::max(PIECE_BYTES / padded_bytes(a.columns, b.columns), least));
}

void reduce_in_pieces(const Field& field, const Kernels& kernels, Stack a, Stack b, Window orders,
                      StackResults out) {
  const i64 rows = a.first.rows, width = a.first.columns / field.word_bytes * field.per_word;
  const i64 height = rows_of_a_piece(field, a.first, b.first);
  // With only some columns in an order, the result depends on which rows give the pivots.
  if (rows == height || orders.data) return kernels.reduce_stack(field, a, b, orders, out);

  const Buffer left(height, a.first.columns), right(height, b.first.columns);
  const Buffer x(width, b.first.columns), pivots(1, width * sizeof(int));
  const int* const columns = reinterpret_cast<const int*>(pivots.data);
  for (i64 index = 0; index < a.count; index++) {
    int rank = 0;
    bool are_solved = true, is_solved;
    for (i64 top = 0, count; top < rows; top += count, are_solved &= is_solved) {
      count = smaller(height - rank, rows - top);
      copy_rows(part(left, rank, 0, count, left.columns),
                part(a[index], top, 0, count, left.columns));
      copy_rows(part(right, rank, 0, count, right.columns),
                part(b[index], top, 0, count, right.columns));
      kernels.reduce_stack(field, left.first_rows(rank + count), right.first_rows(rank + count), {},
                           {left.first_rows(smaller(width, rank + count)), x.first_rows(width),
                            pivots, &is_solved, &rank, nullptr});
      for (int i = 0; i < rank; i++)
        copy_rows(part(right, i, 0, 1, x.columns), part(x, columns[i], 0, 1, x.columns));
    }

    if (out.forms.first.rows) {
      copy_rows(out.forms[index], part(left, 0, 0, rank, left.columns));
      clear(part(out.forms[index], rank, 0, rows, left.columns));
    }
    if (out.solved) {
      if (!are_solved) clear(x);
      copy_rows(out.solutions[index], part(x, 0, 0, out.solutions.first.rows, x.columns));
      out.solved[index] = are_solved;
    }
    for (i64 i = 0; i < out.pivots.columns / i64(sizeof(int)); i++)
      reinterpret_cast<int*>(out.pivots.row(index))[i] = i < rank ? columns[i] : -1;
    if (out.ranks) out.ranks[index] = rank;
    if (out.determinants)
      std::memset(static_cast<u8*>(out.determinants) + index * field.word_bytes, 0,
                  field.word_bytes);
  }
}

}  // namespace field
