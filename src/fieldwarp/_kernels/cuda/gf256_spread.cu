// Writes both factors of a product as bit matrices, padded with zeros: see gf256_bit_planes.cuh.
// A thread takes 128 elements of one line. Memory bounds the speed: 27 bits out for 8 in.
#include "chunk.cuh"
#include "gf256_bit_planes.cuh"

namespace gf256 {

constexpr int LINES = 128, ELEMENTS = 128;  // Of a thread block.
using Elements = u32[ELEMENTS / 4];

FW_INLINE void load_from_row(Elements& words, const Window& a, i64 row, i64 first) {
  if (row >= a.rows) return;
  FW_UNROLL
  for (int i = 0; i < ELEMENTS / 16; i++) {
    const Chunk<4> chunk = Chunk<4>::load(a.row(row), a.columns, first + 16 * i);
    FW_UNROLL
    for (int w = 0; w < 4; w++) words[4 * i + w] = chunk.word[w];
  }
}

FW_INLINE void load_from_column(Elements& words, const Window& b, i64 column, i64 first) {
  if (column >= b.columns || first >= b.rows) return;
  const int rows = smaller<i64>(ELEMENTS, b.rows - first);
  const u8* top = b.row(first) + column;
  FW_UNROLL
  for (int i = 0; i < ELEMENTS; i++)
    if (i < rows) words[i / 4] |= u32(top[i * b.stride]) << i % 4 * 8;
}

// The grid covers the lines of A's tiles and then those of B's, once for each half of a step.
__global__ void __launch_bounds__(LINES)
    spread(u8* a_bits, u8* b_bits, Window a, Window b, i64 steps) {
  const i64 halves = 2 * steps, half = blockIdx.x % halves, group = blockIdx.x / halves;
  const i64 a_lines = divide_up(a.rows, TILE_ROWS) * TILE_ROWS;
  const bool of_a = group * LINES < a_lines;
  const i64 index = group * LINES + threadIdx.x - (of_a ? 0 : a_lines);
  const i64 tile = of_a ? index / TILE_ROWS : index / TILE_COLUMNS;
  const int tile_lines = of_a ? TILE_ROWS : TILE_COLUMNS, line = index & (tile_lines - 1);

  Elements words = {};
  if (of_a)
    load_from_row(words, a, index, half * ELEMENTS);
  else
    load_from_column(words, b, tile * TILE_COLUMNS + column_of_line(line), half * ELEMENTS);
  FW_UNROLL
  for (int i = 0; i < 4; i++) transpose_bits(words + 8 * i);

  const i64 slab_bytes = tile_lines * LINE_BYTES;
  u8* out = (of_a ? a_bits : b_bits) + (tile * TERMS * steps + half / 2) * slab_bytes +
            slab_offset(line, half % 2 * ELEMENTS / 8);
  FW_UNROLL
  for (int t = 0; t < TERMS; t++)
    *reinterpret_cast<Chunk<4>*>(out + t * steps * slab_bytes) = {
        {term_of(words, t), term_of(words + 8, t), term_of(words + 16, t), term_of(words + 24, t)}};
}

}  // namespace gf256
