// What the elimination of a stack needs besides panel.cu and products: choosing each matrix's next
// columns and rows, and keeping its pivots. All of it serves every field.
//
// The matrices lie one below the other, so a row's number counts from the top of the stack. Their
// rows are whole, aligned chunks. A column's turn is its place in the order in which pivots are
// sought. Memory bounds the survey, and the other kernels are short.
#include "chunk.cuh"
#include "threads.cuh"

namespace batched {

constexpr int NONE = -1, THREADS = 256, WIDEST_PANEL = 512;
// A thread of the survey takes so many rows.
constexpr int BAND = 32;

FW_INLINE void raise_to(u64* target, u64 value) {
  if (*target < value) atomicMax(target, value);
}

// Returns the sum of `own` over the threads before this one, and adds that over all to `total`.
FW_INLINE int sum_before(int own, int& total) {
  __shared__ int of_warp[THREADS / WARP];
  int sum = own;
  for (int distance = 1; distance < WARP; distance *= 2) {
    const int earlier = from_lane(sum, (lane() - distance) & (WARP - 1));
    if (lane() >= distance) sum += earlier;
  }
  __syncthreads();
  if (lane() == WARP - 1) of_warp[threadIdx.x / WARP] = sum;
  __syncthreads();
  for (int warp = 0; warp < THREADS / WARP; warp++) {
    total += of_warp[warp];
    if (warp < threadIdx.x / WARP) sum += of_warp[warp];
  }
  return sum - own;
}

// Each matrix has an int for each turn, or else its columns take their turns from the left.
struct Orders {
  Window given;
  i64 turns;

  FW_INLINE i64 column(i64 matrix, i64 turn) const {
    return given.data ? reinterpret_cast<const int*>(given.row(matrix))[turn] : turn;
  }
};

// This describes the rows that have no pivot yet. A matrix's mask has every bit that one of them
// has, and all of those lie in its last `reach` bytes. Both start as zeros.
struct Survey {
  Window masks;
  u64* reach;
};

// The stack may lack the first columns of the masks.
FW_ON_DEMAND __global__ void __launch_bounds__(THREADS)
    survey(Window stack, i64 height, const bool* has_pivot, Survey out) {
  using Part = Chunk<4>;
  const i64 across = stack.columns / Part::BYTES, bands = divide_up(height, BAND);
  const i64 band = grid_thread() / across, at = (grid_thread() - band * across) * Part::BYTES;
  const i64 matrix = band / bands, top = (band - matrix * bands) * BAND;
  if (matrix >= out.masks.rows) return;
  const i64 first = matrix * height + top;
  u32 wanted = 0;
  FW_UNROLL
  for (int i = 0; i < BAND; i++) wanted |= u32(top + i < height && !has_pivot[first + i]) << i;
  if (!wanted) return;

  u64 bits[2] = {};
  FW_UNROLL
  for (int i = 0; i < BAND; i++) {
    const Part part =
        wanted >> i & 1 ? *reinterpret_cast<Part*>(stack.row(first + i) + at) : Part{};
    FW_UNROLL
    for (int w = 0; w < 4; w++) bits[w / 2] |= u64(part.word[w]) << w % 2 * 32;
  }
  if (!(bits[0] | bits[1])) return;
  const i64 reach = stack.columns - at;
  u64* const mask = reinterpret_cast<u64*>(out.masks.row(matrix) + out.masks.columns - reach);
  FW_UNROLL
  for (int half = 0; half < 2; half++)
    if (bits[half] & ~mask[half]) atomicOr(mask + half, bits[half]);
  raise_to(out.reach + matrix, reach);
}

FW_INLINE bool is_nonzero(const u8* row, i64 column, int bits) {
  if (bits == 1) return row[column / 8] >> column % 8 & 1;
  u32 any = 0;
  FW_NO_UNROLL
  for (int i = 0; i < bits / 8; i++) any |= row[column * (bits / 8) + i];
  return any;
}

// Marks in masks of zeros just the column in which each row without a pivot starts. A warp takes a
// row, and passes over one that starts too far on, since it could keep all the others waiting.
FW_ON_DEMAND __global__ void __launch_bounds__(THREADS)
    mark_starts(Window stack, i64 height, const bool* has_pivot, Orders orders, i64 bits,
                Survey survey) {
  using Part = Chunk<4>;
  constexpr int MOST_LOOKS = 1024;
  const i64 row = grid_thread() / WARP, matrix = row / height;
  if (row >= stack.rows || has_pivot[row] || !survey.reach[matrix]) return;
  const u8* const own = stack.row(row);
  int looks = 0;
  // Returns the first place from `first` on at which `test` holds, or else `end`.
  const auto find = [&](i64 first, i64 end, auto test) {
    for (; first < end && looks++ < MOST_LOOKS; first += WARP) {
      const u32 found = __ballot_sync(ALL_LANES, first + lane() < end && test(first + lane()));
      if (found) return first + __ffs(found) - 1;
    }
    return end;
  };
  i64 turn = 0;
  if (!orders.given.data) {
    const i64 end = stack.columns / Part::BYTES;
    const i64 chunk = find(end - survey.reach[matrix] / Part::BYTES, end, [&](i64 i) {
      const Part part = reinterpret_cast<const Part*>(own)[i];
      return part.word[0] | part.word[1] | part.word[2] | part.word[3];
    });
    turn = chunk * (8 * Part::BYTES / bits), looks = 0;
  }
  turn = find(turn, orders.turns,
              [&](i64 i) { return is_nonzero(own, orders.column(matrix, i), bits); });
  if (lane() || turn == orders.turns) return;
  const i64 bit = orders.column(matrix, turn) * bits;
  atomicOr(reinterpret_cast<u64*>(survey.masks.row(matrix)) + bit / 64, 1ull << bit % 64);
}

// A step's panel has up to `width` columns of each matrix, and then NONE.
struct Panel {
  i64 *columns, *turns;
  i64 width;
};

// These are the most columns, rows without a pivot and reach of any matrix that has a panel.
struct Extent {
  u64 columns, rows, reach;
};

// A thread block chooses the first columns in which a matrix's mask is not zero.
FW_ON_DEMAND __global__ void __launch_bounds__(THREADS, 4)
    choose_columns(Survey survey, Orders orders, i64 bits, i64 height, const int* ranks, Panel out,
                   Extent* extent) {
  constexpr int RUN = 32;  // A thread takes so many turns at a time.
  const i64 matrix = blockIdx.x, reach = survey.reach[matrix];
  const u8* const mask = survey.masks.row(matrix);
  i64 *const columns = out.columns + matrix * out.width, *const turns =
                                                             out.turns + matrix * out.width;
  int count = 0;
  i64 start = orders.given.data ? 0 : (survey.masks.columns - reach) * 8 / bits;
  for (; reach && start < orders.turns && count < out.width; start += THREADS * RUN) {
    const i64 first = start + threadIdx.x * RUN;
    u32 found = 0;
    for (int i = 0; i < smaller<i64>(RUN, orders.turns - first); i++)
      found |= u32(is_nonzero(mask, orders.column(matrix, first + i), bits)) << i;
    int place = count;
    place += sum_before(__popc(found), count);
    for (; found && place < out.width; found &= found - 1, place++) {
      turns[place] = first + __ffs(found) - 1;
      columns[place] = orders.column(matrix, turns[place]);
    }
  }
  for (int place = count + threadIdx.x; place < out.width; place += THREADS) columns[place] = NONE;
  if (threadIdx.x || !count) return;
  raise_to(&extent->columns, count);
  raise_to(&extent->rows, height - ranks[matrix]);
  raise_to(&extent->reach, reach);
}

// A thread block chooses `room` rows without a pivot that should have a large rank, or else all and
// then NONE. `starts` has each row's first nonzero column in a panel of `width`.
//
// Rows that start in different columns are independent, which serves sparse input. The others are
// taken evenly, so that a run of similar rows cannot fill the room, but only `with_others`.
FW_ON_DEMAND __global__ void __launch_bounds__(THREADS)
    choose_rows(const short* starts, i64 width, i64 height, const bool* has_pivot, i64* chosen,
                i64 room, i64 with_others) {
  __shared__ int first_to_start[WIDEST_PANEL];
  const i64 top = blockIdx.x * height, share = divide_up(height, THREADS);
  const auto for_own_rows = [&](auto visit) {
    for (i64 row = threadIdx.x * share; row < smaller(height, (threadIdx.x + 1) * share); row++)
      if (const int start = starts[top + row]; !has_pivot[top + row] && start < width)
        visit(int(row), start);
  };
  chosen += blockIdx.x * room;
  for (int i = threadIdx.x; i < room; i += THREADS) chosen[i] = NONE;
  for (int i = threadIdx.x; i < width; i += THREADS) first_to_start[i] = height;
  __syncthreads();
  int previous = NONE;
  for_own_rows([&](int row, int start) {
    if (start != previous) atomicMin(first_to_start + start, row);
    previous = start;
  });
  __syncthreads();

  // In the order of their starts, these give panel.cu the most pivots in a round.
  int own_others = 0, firsts = 0, others = 0;
  for (int left = 0; left < width; left += THREADS) {
    const int start = left + threadIdx.x, row = start < width ? first_to_start[start] : height;
    int place = firsts;
    place += sum_before(row < height, firsts);
    if (row < height) chosen[place] = top + row;
  }
  for_own_rows([&](int row, int start) { own_others += row != first_to_start[start]; });
  // Each other row is worth rest / others of a place, and the one that begins a place gets it.
  i64 worth = sum_before(own_others, others);
  const i64 rest = with_others ? smaller<i64>(room - firsts, others) : 0;
  worth *= rest;
  i64 begun = others ? divide_up(worth, others) : 0;
  for_own_rows([&](int row, int start) {
    if (row != first_to_start[start] && (worth += rest) > begun * others)
      chosen[firsts + begun++] = top + row;
  });
}

struct Pivot {
  i64 row, turn;
};

// Each matrix has room for `most` pivots and their values, in the order in which they were found.
struct Found {
  Pivot* pivots;
  u8* values;
  i64 most;
  int* ranks;
  i64 count;
};

// For each of a matrix's `width` columns, panel.cu gave a row, or NONE, and a value of `size`
// bytes.
struct Reduced {
  const i64* rows;
  const u8* values;
  i64 width, size;
};

// Each matrix has `depth` entries here: its pivots' rows and their places in the panel, then NONE.
struct Listed {
  i64 *rows, *places;
  i64 depth;
};

// A warp keeps and lists one matrix's new pivots.
FW_ON_DEMAND __global__ void __launch_bounds__(THREADS)
    record(Panel panel, Reduced reduced, bool* has_pivot, Found out, Listed listed) {
  const i64 matrix = grid_thread() / WARP;
  if (matrix >= out.count) return;
  const int rank = out.ranks[matrix];
  i64 *const rows = listed.rows + matrix * listed.depth, *const places =
                                                             listed.places + matrix * listed.depth;
  int count = 0;
  for (int left = 0; left < reduced.width; left += WARP) {
    const i64 place = left + lane(), at = matrix * reduced.width + place;
    const i64 row = place < reduced.width ? reduced.rows[at] : NONE;
    const u32 holders = __ballot_sync(ALL_LANES, row != NONE);
    const i64 index = count + __popc(holders & ((1u << lane()) - 1));
    const i64 kept = matrix * out.most + rank + index;
    count += __popc(holders);
    if (row == NONE) continue;
    has_pivot[row] = true;
    rows[index] = row, places[index] = place;
    out.pivots[kept] = {row, panel.turns[matrix * panel.width + place]};
    FW_NO_UNROLL
    for (int i = 0; i < reduced.size; i++)
      out.values[kept * reduced.size + i] = reduced.values[at * reduced.size + i];
  }
  for (int index = count + lane(); index < listed.depth; index += WARP)
    rows[index] = places[index] = NONE;
  if (!lane()) out.ranks[matrix] = rank + count;
}

// A result that is null is left out. `rows` and `columns` get the pivots' in the order of their
// turns, as i64 and int, and `row_of_column` gets a pivot's row in the place of its column.
// `is_odd` starts as zero, and gets the parity of the permutation that takes turns to rows.
struct Sorted {
  Window rows, columns, row_of_column;
  u32* is_odd;
};

template <class Entry>
FW_INLINE void put(const Window& list, i64 matrix, i64 place, Entry value) {
  if (place * i64(sizeof(Entry)) < list.columns)
    reinterpret_cast<Entry*>(list.row(matrix))[place] = value;
}

// A thread finds one pivot's place, by counting those with an earlier turn.
FW_ON_DEMAND __global__ void __launch_bounds__(THREADS)
    sort_pivots(Found found, Orders orders, Sorted out) {
  const i64 matrix = grid_thread() / found.most, index = grid_thread() % found.most;
  if (matrix >= found.count || index >= found.ranks[matrix]) return;
  const Pivot* const pivots = found.pivots + matrix * found.most;
  const Pivot own = pivots[index];
  const int rank = found.ranks[matrix];
  int place = 0, inversions = 0;
  for (int i = 0; i < rank; i++) {
    const Pivot other = pivots[i];
    place += other.turn < own.turn;
    inversions += other.turn < own.turn && other.row > own.row;
  }
  const i64 column = orders.column(matrix, own.turn);
  put<i64>(out.rows, matrix, place, own.row);
  put<int>(out.columns, matrix, place, column);
  put<i64>(out.row_of_column, matrix, column, own.row);
  if (out.is_odd && inversions % 2) atomicXor(out.is_odd + matrix, 1);
}

// Each matrix has a list of `length` rows of the panel, in which NONE stands for zeros. Their
// columns become its rows of `out`. A thread makes one byte.
FW_ON_DEMAND __global__ void __launch_bounds__(THREADS)
    take_transposed(Window out, Window panel, const i64* rows, i64 length, i64 bits) {
  const i64 line = grid_thread() / out.columns, at = grid_thread() % out.columns;
  if (line >= out.rows) return;
  const i64 width = panel.columns * 8 / bits, column = line % width;
  const i64 first = at * 8 / bits, byte = column * bits / 8 + at - first * bits / 8;
  u32 value = 0;
  for (int i = 0; i < smaller(divide_up(8, bits), length - first); i++) {
    const i64 row = rows[line / width * length + first + i];
    const u32 found = row == NONE ? 0 : panel.row(row)[byte];
    value |= (bits == 1 ? found >> column % 8 & 1 : found) << i;
  }
  out.row(line)[at] = value;
}

}  // namespace batched
