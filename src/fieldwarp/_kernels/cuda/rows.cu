// Whole-row operations on byte matrices, the same in every field. Memory bounds their speed.
#include "chunk.cuh"
#include "threads.cuh"

namespace rows {

// Sets marks[r], zero beforehand, if row r has a nonzero byte. A thread looks at 64 bytes.
__global__ void mark_nonzero(u8* marks, Window matrix) {
  constexpr int CHUNKS = 4, BYTES = CHUNKS * Chunk<4>::BYTES;
  const i64 across = divide_up(matrix.columns, BYTES);
  const i64 row = grid_thread() / across, left = grid_thread() % across * BYTES;
  if (row >= matrix.rows) return;
  u32 bits = 0;
  FW_UNROLL
  for (int i = 0; i < CHUNKS; i++) {
    const auto chunk = Chunk<4>::load(matrix.row(row), matrix.columns, left + i * Chunk<4>::BYTES);
    bits |= chunk.word[0] | chunk.word[1] | chunk.word[2] | chunk.word[3];
  }
  if (bits) marks[row] = 1;
}

constexpr int MOST_MOVED = 256, STRIP = 32;

// Row row[i] gets what row[source[i]] had.
struct Permutation {
  i64 row[MOST_MOVED];
  u8 source[MOST_MOVED];
};

// A thread block moves a strip of each row, through shared memory. A row's elements are `step`
// apart, so this moves columns too; neighbouring threads go whichever way memory is adjacent.
__global__ void permute(Window matrix, i64 step, i64 moved,
                        const __grid_constant__ Permutation permutation) {
  __shared__ u8 strips[MOST_MOVED][STRIP + 4];
  const i64 left = i64(blockIdx.x) * STRIP;
  const int width = smaller<i64>(STRIP, matrix.columns - left), height = moved;
  const auto for_each_element = [&](auto visit) {
    for (int i = threadIdx.x; i < height * STRIP; i += blockDim.x) {
      const int y = step == 1 ? i / STRIP : i % height, x = step == 1 ? i % STRIP : i / height;
      if (x < width) visit(y, x, matrix.row(permutation.row[y])[(left + x) * step]);
    }
  };
  for_each_element([&](int y, int x, u8& element) { strips[y][x] = element; });
  __syncthreads();
  for_each_element([&](int y, int x, u8& element) { element = strips[permutation.source[y]][x]; });
}

}  // namespace rows
