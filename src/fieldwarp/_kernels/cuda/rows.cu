// Searching, moving and gathering the rows and columns of a matrix. Memory bounds their speed.
#include "arithmetic/fields.cuh"
#include "chunk.cuh"
#include "threads.cuh"

namespace rows {

// The 64 bytes of the matrix that this thread searches.
struct Stretch {
  static constexpr int CHUNKS = 4, BYTES = CHUNKS * Chunk<4>::BYTES;
  i64 row, left;

  FW_INLINE explicit Stretch(const Window& matrix) {
    const i64 across = divide_up(matrix.columns, BYTES);
    row = grid_thread() / across, left = grid_thread() % across * BYTES;
  }

  // BYTES if all are zero.
  FW_INLINE int leading_zeros(const Window& matrix) const {
    int zeros = BYTES;
    if (row >= matrix.rows) return zeros;
    FW_UNROLL
    for (int i = CHUNKS - 1; i >= 0; i--) {
      const auto chunk = Chunk<4>::load(matrix.row(row), matrix.columns, left + 16 * i);
      FW_UNROLL
      for (int w = 3; w >= 0; w--)
        if (chunk.word[w]) zeros = 16 * i + 4 * w + (__ffs(chunk.word[w]) - 1) / 8;
    }
    return zeros;
  }
};

// Sets marks[r], zero beforehand, if row r has a nonzero byte.
__global__ void mark_nonzero(u8* marks, Window matrix) {
  const Stretch stretch(matrix);
  if (stretch.leading_zeros(matrix) < Stretch::BYTES) marks[stretch.row] = 1;
}

// Lowers `first` to the first column of bytes that is not all zero.
__global__ void find_nonzero(i64* first, Window matrix) {
  const Stretch stretch(matrix);
  const i64 known = *first;
  if (stretch.left >= known) return;
  const int zeros = stretch.leading_zeros(matrix);
  if (zeros < Stretch::BYTES && stretch.left + zeros < known)
    atomicMin(first, stretch.left + zeros);
}

// Row rows[i] gets what rows[moved + i] had. A block holds a strip of all of them in registers.
__global__ void __launch_bounds__(1024) permute(Window matrix, const i64* rows, i64 moved) {
  const u32 across = blockDim.x / u32(moved), i = threadIdx.x / across;
  const i64 at = (i64(blockIdx.x) * across + threadIdx.x % across) * Chunk<4>::BYTES;
  Chunk<4> chunk = {};
  if (i < moved) chunk = Chunk<4>::load(matrix.row(rows[moved + i]), matrix.columns, at);
  __syncthreads();
  if (i < moved) chunk.store(matrix.row(rows[i]), matrix.columns, at);
}

// Column j of `out` is column columns[j] of the matrix. A thread makes one Word of 16 rows.
template <class Word, int BITS>
__global__ void take_columns(Window out, Window matrix, const i64* columns, i64 count) {
  constexpr int ROWS = 16, PER_WORD = 8 * sizeof(Word) / BITS;
  const i64 across = divide_up(count, PER_WORD);
  const i64 top = grid_thread() / across * ROWS, at = grid_thread() % across;
  if (top >= out.rows) return;
  u32 words[ROWS] = {};
  for (int j = 0; j < smaller<i64>(PER_WORD, count - at * PER_WORD); j++) {
    const i64 column = columns[at * PER_WORD + j];
    FW_UNROLL
    for (int i = 0; i < ROWS; i++)
      words[i] |= Packing<BITS>::element(matrix.row(smaller(top + i, out.rows - 1)), column) << j;
  }
  FW_UNROLL
  for (int i = 0; i < ROWS; i++)
    if (top + i < out.rows) reinterpret_cast<Word*>(out.row(top + i))[at] = words[i];
}

}  // namespace rows
