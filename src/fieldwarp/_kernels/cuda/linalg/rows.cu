// Searching, moving, masking and taking the rows and columns of a matrix. Memory bounds their
// speed.
#include "chunk.cuh"
#include "linalg/arithmetic/fields.cuh"
#include "threads.cuh"

namespace rows {

constexpr int STRETCH = 64, CHUNKS = STRETCH / 16, PIECE = 32 * STRETCH;

// Counts the zero bits that start the STRETCH bytes of a row from `left` on.
FW_INLINE int leading_zero_bits(const Window& matrix, i64 row, i64 left) {
  int zeros = 128 * CHUNKS;
  FW_UNROLL
  for (int i = CHUNKS - 1; i >= 0; i--) {
    const auto chunk = Chunk<4>::load(matrix.row(row), matrix.columns, left + 16 * i);
    FW_UNROLL
    for (int w = 3; w >= 0; w--)
      if (chunk.word[w]) zeros = 128 * i + 32 * w + __ffs(chunk.word[w]) - 1;
  }
  return zeros;
}

// Counts the zero elements, of `bits` bits, that start each piece of each row. A thread takes one.
__global__ void count_leading_zeros(short* counts, Window matrix, i64 bits) {
  const i64 across = divide_up(matrix.columns, PIECE);
  const i64 row = grid_thread() / across, start = grid_thread() % across * PIECE;
  if (row >= matrix.rows) return;
  const int length = 8 * smaller<i64>(PIECE, matrix.columns - start);
  int zeros = 0;
  for (int left = 0; zeros == 8 * left && zeros < length; left += STRETCH)
    zeros += leading_zero_bits(matrix, row, start + left);
  counts[grid_thread()] = smaller(zeros, length) / int(bits);
}

// Lowers `first` to the first column of bytes that is not all zero. A thread searches one stretch.
__global__ void find_nonzero(i64* first, Window matrix) {
  const i64 across = divide_up(matrix.columns, STRETCH), known = *first;
  const i64 row = grid_thread() / across, left = grid_thread() % across * STRETCH;
  if (row >= matrix.rows || left >= known) return;
  const int zeros = leading_zero_bits(matrix, row, left) / 8;
  if (zeros < STRETCH && left + zeros < known) atomicMin(first, left + zeros);
}

// In each of some steps, row rows[i] gets what rows[moved + i] had, and the next step's rows
// follow. A block holds a strip of all of them in registers.
__global__ void __launch_bounds__(1024)
    permute(Window matrix, const i64* rows, i64 moved, i64 steps) {
  const u32 across = blockDim.x / u32(moved), i = threadIdx.x / across;
  const i64 at = (i64(blockIdx.x) * across + threadIdx.x % across) * Chunk<4>::BYTES;
  for (int step = 0; step < int(steps); step++, rows += 2 * moved) {
    const bool moves = i < moved && rows[i] != rows[moved + i];
    if (!__syncthreads_or(moves)) continue;
    Chunk<4> chunk = {};
    if (moves) chunk = Chunk<4>::load(matrix.row(rows[moved + i]), matrix.columns, at);
    __syncthreads();
    if (moves) chunk.store(matrix.row(rows[i]), matrix.columns, at);
  }
}

// Calls visit(row, byte) with this thread's chunk of the matrix, if it has one.
template <class Visit>
FW_INLINE void for_own_chunk(const Window& matrix, Visit visit) {
  const i64 across = divide_up(matrix.columns, Chunk<4>::BYTES), row = grid_thread() / across;
  if (row < matrix.rows) visit(row, (grid_thread() - row * across) * Chunk<4>::BYTES);
}

// Row i of `out` is row rows[i] of the matrix, or zeros if that is negative. Without a list, the
// matrix repeats. Its rows are cut, or padded with zeros, to the width of `out`.
__global__ void take_rows(Window out, Window matrix, const i64* rows) {
  for_own_chunk(out, [&](i64 i, i64 at) {
    const i64 row = rows ? rows[i] : i < matrix.rows ? i : i % matrix.rows;
    const Chunk<4> chunk =
        row < 0 ? Chunk<4>{} : Chunk<4>::load(matrix.row(row), matrix.columns, at);
    chunk.store(out.row(i), out.columns, at);
  });
}

// Keeps in each row only the bits that are set in `kept`, and sets the one that `ones` names.
__global__ void mask(Window matrix, const u8* kept, const i64* ones) {
  for_own_chunk(matrix, [&](i64 row, i64 at) {
    Chunk<4> chunk = Chunk<4>::load(kept, matrix.columns, at);
    if (chunk.word[0] | chunk.word[1] | chunk.word[2] | chunk.word[3]) {
      const Chunk<4> old = Chunk<4>::load(matrix.row(row), matrix.columns, at);
      FW_UNROLL
      for (int i = 0; i < 4; i++) chunk.word[i] &= old.word[i];
    }
    const i64 bit = ones[row] - 8 * at;
    FW_UNROLL
    for (int i = 0; i < 4; i++) chunk.word[i] |= u32(bit >> 5 == i) << (bit & 31);
    chunk.store(matrix.row(row), matrix.columns, at);
  });
}

// Matrices of `height` rows lie one below the other, and each has a list of i64 in `lists`. Column
// j of `out` is the one that the list names, or zeros if that is negative. A thread makes one word
// of 16 rows.
template <int BITS>
__global__ void take_columns(Window out, Window matrix, i64 height, Window lists) {
  using Stored = typename Packing<BITS>::Stored;
  constexpr int ROWS = 16, PER_WORD = 8 * sizeof(Stored) / BITS;
  const i64 count = lists.columns / sizeof(i64), across = divide_up(count, PER_WORD);
  const i64 band = grid_thread() / across, at = grid_thread() % across;
  const i64 bands = divide_up(height, ROWS), number = band / bands;
  if (number >= lists.rows) return;
  const i64 top = number * height + band % bands * ROWS, bottom = (number + 1) * height;
  const i64* const columns = reinterpret_cast<const i64*>(lists.row(number));
  typename Packing<BITS>::Word words[ROWS] = {};
  for (int j = 0; j < smaller<i64>(PER_WORD, count - at * PER_WORD); j++) {
    const i64 column = columns[at * PER_WORD + j];
    if (column < 0) continue;
    FW_UNROLL
    for (int i = 0; i < ROWS; i++)
      words[i] |= Packing<BITS>::element(matrix.row(smaller(top + i, bottom - 1)), column) << j;
  }
  FW_UNROLL
  for (int i = 0; i < ROWS; i++)
    if (top + i < bottom) reinterpret_cast<Stored*>(out.row(top + i))[at] = words[i];
}

}  // namespace rows
