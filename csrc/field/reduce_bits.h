// Elimination over GF(2) of matrices that fit in the cache, 64 columns at a time.
//
// Those columns are a word of each row. The pivots are found among the words alone, and each word
// turns into the list of the pivots' rows that its own row must add. One product adds them. Words
// that are zero take no part in either, so the time goes with the ones of a sparse matrix. The
// product bounds the speed on a dense one.
#pragma once
#include "field/product_of_bits.h"
#include "field/stacks.h"

namespace field {
namespace {

FW_INLINE Window of_longs(u64* words, i64 count) {
  return {reinterpret_cast<u8*>(words), count, sizeof(u64), sizeof(u64)};
}

// `Bits` is the band of a product. The matrix is a copy, in rows of whole vectors.
template <class Bits>
class BitElimination {
 public:
  static constexpr int BYTES = Bits::BYTES;

  BitElimination(const Field& field, i64 rows, i64 bytes)
      : field_(field), scratch_(rows * (stride_for(bytes) + LISTED_BYTES) + 65 * SOURCE_BYTES) {
    u8* memory = scratch_.data;
    const auto take = [&](i64 size) {
      u8* const start = memory;
      memory += divide_up(size, CACHE_LINE) * CACHE_LINE;
      return start;
    };
    const i64 stride = stride_for(bytes);
    matrix = {take(rows * stride), rows, bytes, stride};
    sources_ = {take(64 * smaller(stride, SOURCE_BYTES)), 64, 0, smaller(stride, SOURCE_BYTES)};
    const auto longs = [&] { return reinterpret_cast<u64*>(take(rows * sizeof(u64) + BYTES)); };
    const auto ints = [&] { return reinterpret_cast<int*>(take(rows * sizeof(int))); };
    words = longs(), picks = longs(), listed_ = longs(), steps = ints(), places_ = ints();
  }

  // Finds the pivots among the 64 columns that `word_of` gives of a row, from this step on. Each
  // comes from the first row that can give it, and `exchange` is told of the rows that trade
  // places. Afterwards the words from `top` on hold in the other columns what elimination leaves
  // there, and in the pivots' columns which of their rows it has added up.
  template <class WordOf, class Exchange>
  FW_INLINE void find_pivots(i64 step, WordOf word_of, Exchange exchange) {
    u64* const __restrict listed = listed_, any = 0;
    int* const __restrict places = places_;
    const Window rows = matrix;
    i64 front = 0, count = 0;
    for (i64 row = rank; row < rows.rows; row++) {
      const u64 word = listed[count] = word_of(rows.row(row));
      places[count] = row, count += word != 0, any |= word;
    }
    top = rank, pivots = 0;
    if (!any) return;
    end = places[count - 1] + 1;
    std::memset(words + rank, 0, (end - rank) * sizeof(u64));
    std::memset(listed + count, 0, BYTES);
    while (any) {
      const int column = __builtin_ctzll(any);
      const u64 bit = 1ull << column;
      i64 found = front;
      while (!(listed[found] & bit)) found++;
      const u64 pivot = chosen[column] = listed[found];
      if (places[found] != rank) exchange(rank, places[found]);
      const bool is_listed = places[front] == rank;
      listed[found] = is_listed ? listed[front] : 0;
      if (is_listed) listed[front++] = 0;
      add_where(words, top, rank, column, pivot ^ bit);
      any = add_where(listed, front, count, column, pivot ^ bit) & -(2 * bit);
      steps[rank] = step + column, words[rank++] = pivot, pivots |= bit;
    }
    for (i64 i = front; i < count; i++) words[places[i]] = listed[i];
  }

  // Adds a term to each word that has this bit, and returns the union of all. Words that share a
  // vector with the first or the last are treated alike.
  static FW_INLINE u64 add_where(u64* words, i64 first, i64 end, int bit, u64 term) {
    using Longs = typename Bits::Longs;
    constexpr int LANES = BYTES / sizeof(u64);
    Longs any = {};
    for (i64 v = u64(first) / LANES; v * LANES < end; v++) {
      Longs each = word_at<Longs>(words, v);
      each ^= Longs(VectorOf<i64, BYTES>(each << (63 - bit)) >> 63) & term;
      set_word(words, v, each), any |= each;
    }
    return across_longs<false>(any);
  }

  // Replaces some of a list's words by what becomes of them, given what became of the pivots' own.
  FW_INLINE void map_like_pivots(u64* list, i64 first, i64 end) const {
    u64 changes[64] = {};
    for (i64 row = top; row < rank; row++)
      changes[steps[row] % 64] = list[row] ^ 1ull << steps[row] % 64;
    const Window some = of_longs(list + first, end - first);
    product_of_longs(some, some, of_longs(changes, 64), Update::ADD);
  }

  // Exchanges two rows, from the vector that holds this byte on.
  FW_INLINE void exchange(i64 a, i64 b, i64 left) const {
    using Vector = typename Bits::Vector;
    u8 *const x = matrix.row(a), *const y = matrix.row(b);
    for (i64 v = left / BYTES, end = matrix.columns / BYTES; v < end; v++) {
      const Vector displaced = word_at<Vector>(x, v);
      set_word(x, v, word_at<Vector>(y, v)), set_word(y, v, displaced);
    }
  }

  // Does to some bytes of the rows from `first` on what find_pivots did to their words.
  void eliminate(i64 first, i64 left, i64 right) const {
    for (i64 row = first; row < end; row++) picks[row] = words[row] & pivots;
    for (i64 row = top; row < rank; row++) picks[row] ^= 1ull << steps[row] % 64;
    add_picked(first, end, left, right);
  }

  // Adds to some rows those of the pivots that their picks name, from the vector with byte `left`
  // on.
  void add_picked(i64 first, i64 end, i64 left, i64 right) const {
    for (left -= left % BYTES; left < right; left += SOURCE_BYTES) {
      const i64 bytes = smaller(SOURCE_BYTES, right - left);
      multiply(part(matrix, first, left, end - first, bytes), picks + first, left, Update::ADD);
    }
  }

  // Multiplies the pivots' rows, from this byte on, by a word for each row of `out`.
  void multiply(Window out, u64* factors, i64 left, Update update) const {
    Window sources = sources_;
    sources.rows = 64 - __builtin_clzll(pivots), sources.columns = out.columns;
    for (i64 row = top; row < rank; row++)
      copy_window<Bits>(part(sources, steps[row] % 64, 0, 1, out.columns),
                        part(matrix, row, left, 1, out.columns), out.columns);
    const Window a = {reinterpret_cast<u8*>(factors), out.rows, divide_up(sources.rows, 8), 8};
    product_of_bits<Bits>(field_, out, a, sources, update);
  }

  Window matrix;
  // The latest pivots are in rows `top` to `rank`, and the words from `end` on were zero.
  i64 top = 0, rank = 0, end = 0;
  u64 pivots = 0;  // This has a bit for each of their columns.
  u64 chosen[64];  // These are their words when they were chosen, by column.
  u64 *words, *picks;
  int* steps;  // These are the numbers of the columns of all pivots, in the order of the search.

 private:
  // A product takes so much of the pivots' rows at a time. Each row has so much in the five lists.
  static constexpr i64 SOURCE_BYTES = 2048, LISTED_BYTES = 3 * sizeof(u64) + 2 * sizeof(int);

  // An odd number of cache lines spreads a column over all the sets of a cache.
  static FW_INLINE i64 stride_for(i64 bytes) {
    return bytes <= 4 * CACHE_LINE ? bytes : (divide_up(bytes, CACHE_LINE) | 1) * CACHE_LINE;
  }

  const Field& field_;
  const Scratch scratch_;
  Window sources_;
  u64* listed_;  // These are the words that are not zero, of the rows `places_`.
  int* places_;
};

// Eliminates below the pivots, which it seeks in so many columns, or in those of `order`. Then it
// eliminates above them too, in the bytes from `wanted` on.
template <class Bits>
void reduce_bits(BitElimination<Bits>& state, i64 columns, const u8* order, i64 wanted) {
  const Window matrix = state.matrix;
  const auto word_at_step = [&](i64 step, u64 needed) {
    return [=](const u8* row) {
      if (!order) return word_at<u64>(row, step / 64) & needed;
      u64 word = 0;
      for (u64 rest = needed; rest; rest &= rest - 1) {
        const int i = __builtin_ctzll(rest);
        const u32 column = word_at<u32>(order, step + i);
        word |= u64(row[column / 8] >> column % 8 & 1) << i;
      }
      return word;
    };
  };
  state.rank = 0;
  for (i64 step = 0; step < columns && state.rank < matrix.rows; step += 64) {
    const i64 left = order ? 0 : step / 8;
    const u64 needed = ~0ull >> (64 - smaller<i64>(64, columns - step));
    state.find_pivots(step, word_at_step(step, needed),
                      [&](i64 a, i64 b) { state.exchange(a, b, left); });
    if (state.pivots) state.eliminate(state.top, left, matrix.columns);
  }

  // The rows of the pivots are zero in the later pivots' columns, up to byte `left`.
  const i64 rank = state.rank;
  for (i64 left = 0, later = -1; wanted < matrix.columns && state.rank; state.rank = state.top) {
    const i64 step = state.steps[state.rank - 1] / 64 * 64;
    state.pivots = 0;
    for (state.top = state.rank; state.top && state.steps[state.top - 1] >= step;)
      state.pivots |= 1ull << state.steps[--state.top] % 64;
    const bool is_full = !order && !~state.pivots;
    if (!order && !(is_full && later == step + 64)) left = step / 8 + 8 * is_full;
    later = step;
    const auto word_of = word_at_step(step, state.pivots);
    for (i64 row = 0; row < state.top; row++) state.picks[row] = word_of(matrix.row(row));
    if (state.top) state.add_picked(0, state.top, left < wanted ? wanted : left, matrix.columns);
    for (i64 row = 0; is_full && row < state.top; row++)
      set_word<u64>(matrix.row(row), step / 64, 0);
  }
  state.rank = rank;
}

// Writes the solution of a reduced system whose right side starts at byte `side`, with zeros for
// the free unknowns. Returns whether there is a solution, and otherwise writes only zeros.
template <class Bits>
FW_INLINE bool write_solution(const BitElimination<Bits>& state, i64 side, Window solution) {
  const Window right = part(state.matrix, 0, side, state.matrix.rows, state.matrix.columns);
  u64 residue = 0;
  for (i64 row = state.rank; row < right.rows; row++)
    for (i64 i = 0; 8 * i < right.columns; i++) residue |= word_at<u64>(right.row(row), i);
  if (!solution.columns) return !residue;
  if (residue || state.rank < solution.rows)
    for (i64 row = 0; row < solution.rows; row++)
      std::memset(solution.row(row), 0, solution.columns);
  for (i64 row = 0; !residue && row < state.rank; row++)
    if (const i64 unknown = state.steps[row]; unknown < solution.rows)
      copy_window<Bits>(part(solution, unknown, 0, 1, solution.columns),
                        part(right, row, 0, 1, solution.columns), solution.columns);
  return !residue;
}

template <class Isa, class Bits>
void reduce_stack_of_bits(const Field& field, Stack a, Stack b, Window orders, StackResults out) {
  constexpr int BYTES = Bits::BYTES;
  const i64 rows = a.first.rows, side = divide_up(a.first.columns, BYTES) * BYTES;
  const i64 more = divide_up(b.first.columns, BYTES) * BYTES;
  // Applying a pivot to a vector takes a cycle or two, and putting it off costs each row and pivot.
  const i64 pivots = smaller(rows, 8 * a.first.columns);
  if (pivots * rows * (side + more) / BYTES <= 24 * rows + 80 * pivots + 300)
    return reduce_stack<Gf2<Isa>>(field, a, b, orders, out);
  BitElimination<Bits> state(field, rows, side + more);
  const Window right = part(state.matrix, 0, side, rows, more);
  for (i64 index = 0; index < a.count; index++) {
    copy_window<Bits>(state.matrix, a[index], side);
    if (more) copy_window<Bits>(right, b.first.data ? b[index] : part(right, 0, 0, rows, 0), more);
    for (i64 row = 0; more && !b.first.data && row < rows; row++)
      right.row(row)[row / 8] = 1 << row % 8;

    const u8* const order = orders.data ? orders.row(index) : nullptr;
    reduce_bits(state, order ? orders.columns / sizeof(int) : 8 * a.first.columns, order,
                out.forms.first.rows ? 0 : side);
    for (i64 i = 0; order && i < state.rank; i++)
      state.steps[i] = word_at<int>(order, state.steps[i]);

    if (out.forms.first.rows)
      copy_window<Bits>(out.forms[index],
                        part(state.matrix, 0, 0, out.forms.first.rows, a.first.columns),
                        a.first.columns);
    if (out.solved) out.solved[index] = write_solution(state, side, out.solutions[index]);
    for (i64 i = 0; i < out.pivots.columns / i64(sizeof(int)); i++)
      set_word<int>(out.pivots.row(index), i, i < state.rank ? state.steps[i] : -1);
    if (out.ranks) out.ranks[index] = state.rank;
    if (out.determinants) set_word<u8>(out.determinants, index, state.rank == rows);
  }
}

// Eliminates below the pivots, and keeps L beside the matrix. The words that find_pivots leaves
// name rows of the pivots as they were, and each of those is a sum of rows of U.
template <class Bits>
i64 factor_bits(const Field& field, Window a, Window lower, Window upper, i64* order) {
  const auto padded = [](i64 bytes) { return divide_up(bytes, Bits::BYTES) * Bits::BYTES; };
  const i64 side = padded(a.columns);
  BitElimination<Bits> state(field, a.rows, side + padded(lower.columns));
  const Window matrix = state.matrix;
  copy_window<Bits>(matrix, a, matrix.columns);
  for (i64 row = 0; row < a.rows; row++) order[row] = row;
  for (i64 step = 0; step < 8 * a.columns && state.rank < a.rows; step += 64) {
    state.find_pivots(
        step, [&](const u8* row) { return word_at<u64>(row, step / 64); },
        [&](i64 x, i64 y) {
          state.exchange(x, y, step / 8);
          const i64 displaced = order[x];
          order[x] = order[y], order[y] = displaced;
        });
    if (!state.pivots) continue;
    const i64 top = state.top, rank = state.rank, below = state.end - rank;
    u64 *const picks = state.picks, *const factors = state.words, sums[64] = {};
    for (i64 row = rank; row < state.end; row++) picks[row] = state.words[row] & state.pivots;
    for (i64 row = top; row < rank; row++) {
      const int column = state.steps[row] % 64;
      u64 sum = 1ull << (row - top);
      picks[row] = state.chosen[column] & state.pivots & ~(~0ull << column);
      for (u64 rest = picks[row]; rest; rest &= rest - 1) sum ^= sums[__builtin_ctzll(rest)];
      factors[row] = sums[column] = sum;
    }
    product_of_longs(of_longs(factors + rank, below), of_longs(picks + rank, below),
                     of_longs(sums, 64), Update::SET);
    for (i64 row = top; row < state.end; row++) {
      u8* const to = matrix.row(row) + side + top / 64 * 8;
      set_word<u64>(to, 0, word_at<u64>(to, 0) | factors[row] << top % 64);
      if (top / 64 < (rank - 1) / 64) set_word<u64>(to, 1, factors[row] >> (64 - top % 64));
    }
    state.add_picked(top, state.end, step / 8, side);
  }
  copy_window<Bits>(upper, matrix, upper.columns);
  copy_window<Bits>(lower, part(matrix, 0, side, a.rows, lower.columns), lower.columns);
  return state.rank;
}

// Records the latest pivots, before they are eliminated. Their chosen words say which of their rows
// add up to each row of U. Undoing those sums turns each word into one of L, at byte `lower`.
template <class Bits>
FW_INLINE void keep_triangles(BitElimination<Bits>& state, i64 step, i64 lower, Window upper) {
  u64 sums[64] = {};
  for (i64 row = state.top; row < state.rank; row++)
    state.picks[row] = 1ull << state.steps[row] % 64;
  for (i64 row = state.rank; row-- > state.top;) {
    const int column = state.steps[row] % 64;
    const u64 earlier = state.chosen[column] & state.pivots & ~(~0ull << column);
    sums[column] = earlier | 1ull << column;
    state.add_where(state.picks, row, state.rank, column, earlier);
  }
  for (i64 row = state.rank; row < state.end; row++)
    state.picks[row] = state.words[row] & state.pivots;
  state.map_like_pivots(state.picks, state.rank, state.end);
  for (i64 row = state.top; row < state.end; row++)
    set_word(state.matrix.row(row) + lower, step / 64, state.picks[row]);
  state.multiply(part(upper, step, step / 8, 64, upper.columns), sums, step / 8, Update::SET);
}

// The inverse grows in place of the pivots' columns, which are the words that find_pivots leaves.
template <class Bits>
i64 reduce_block_of_bits(const Field& field, Window panel, const i64* chosen, i64 count,
                         ReducedBlock out) {
  const i64 bytes = panel.columns, side = divide_up(bytes, Bits::BYTES) * Bits::BYTES;
  BitElimination<Bits> state(field, count, out.lower.data ? 2 * side : side);
  const Window matrix = state.matrix;
  for (i64 row = 0; row < count; row++) {
    copy_window<Bits>(part(matrix, row, 0, 1, matrix.columns),
                      part(panel, chosen[row], 0, 1, bytes), matrix.columns);
    out.rows[row] = chosen[row];
  }
  for (i64 step = 0; step < 8 * bytes; step += 64) {
    state.find_pivots(
        step, [&](const u8* row) { return word_at<u64>(row, step / 64); },
        [&](i64 a, i64 b) {
          state.exchange(a, b, 0);
          const i64 displaced = out.rows[a];
          out.rows[a] = out.rows[b], out.rows[b] = displaced;
        });
    if (!state.pivots) continue;
    if (out.lower.data) keep_triangles(state, step, side, out.upper);
    for (i64 row = 0; row < state.top; row++)
      state.words[row] = word_at<u64>(matrix.row(row), step / 64);
    state.map_like_pivots(state.words, 0, state.top);
    state.eliminate(0, 0, side);
    for (i64 row = 0; row < state.end; row++)
      set_word(matrix.row(row), step / 64, state.words[row]);
  }

  for (i64 i = 0; i < state.rank; i++) {
    out.columns[i] = state.steps[i], set_word<u8>(out.leading, i, 1);
    if (out.lower.data) std::memcpy(out.lower.row(out.columns[i]), matrix.row(i) + side, bytes);
  }
  using Vector = typename Bits::Vector;
  Vector lanes;
  for (int i = 0; i < Bits::LANES; i++) lanes[i] = i;
  for (i64 left = 0; left < bytes; left += Bits::BYTES) {
    const i64 size = smaller<i64>(Bits::BYTES, bytes - left);
    const auto unit = [&](u64 column) FW_INLINED {
      return Vector(lanes == u32(column / 32 - left / 4)) & 1u << column % 32;
    };
    Vector pivots = {};
    for (i64 i = 0; i < state.rank; i++) pivots |= unit(out.columns[i]);
    for (i64 column = 0, i = 0; column < 8 * bytes; column++) {
      Vector row = unit(column);
      if (i < state.rank && out.columns[i] == column) {
        row = word_at<Vector>(matrix.row(i) + left, 0);
        Bits::store(out.pivot_rows.row(i++) + left, row ^ unit(column), size);
      }
      Bits::store(out.transform.row(column) + left, row, size);
      Bits::store(out.annihilator.row(column) + left, row & ~pivots, size);
    }
  }
  return state.rank;
}

}  // namespace
}  // namespace field
