// Writes both factors of a product as slabs of terms, padded with zeros along the
// inner dimension: see tiles.cuh.
// A thread makes half a line of each term. Memory bounds the speed: in GF(2^8), 24 bits out for 8.
#include "linalg/product/terms.cuh"

namespace product {

constexpr int LINES = TILE_ROWS;  // A thread block takes so many.

template <int BITS, int WORDS>
FW_INLINE void load_from_row(u32 (&words)[WORDS], const Window& a, i64 row, i64 first) {
  FW_UNROLL
  for (int i = 0; i < WORDS / 4; i++) {
    const Chunk<4> chunk = Chunk<4>::load(a.row(row), a.columns, first * BITS / 8 + 16 * i);
    FW_UNROLL
    for (int w = 0; w < 4; w++) words[4 * i + w] = chunk.word[w];
  }
}

// In GF(2), a thread makes half a line for each of the eight columns in a byte of B, and so a warp
// makes half a slab. Those of B's tiles are numbered as they lie in memory.
FW_INLINE void spread_bit_columns(const Job& job, const Stack& bs, u32 half_slab) {
  const u32 halves = 2 * job.term_steps(), half = half_slab % halves, tile = half_slab / halves;
  const i64 byte = i64(tile % job.across) * WARP + lane();
  if (tile / job.across >= job.b_count || byte >= bs.first.columns) return;
  Chunk<8> columns[4];
  FW_UNROLL
  for (int w = 0; w < 4; w++)
    columns[w] = load_bit_columns(bs[tile / job.across], (4 * i64(half) + w) * 32, byte);
  u8* slab = job.b + i64(half_slab / 2) * B_SLAB;
  FW_UNROLL
  for (int i = 0; i < 8; i++)
    *reinterpret_cast<Chunk<4>*>(slab +
                                 slab_offset(line_of_adjacent(8 * lane() + i), half % 2 * 16)) = {
        {columns[0].word[i], columns[1].word[i], columns[2].word[i], columns[3].word[i]}};
}

// The grid covers the lines of A's tiles and then those of B's, once for each half of a step.
template <class Field>
__global__ void __launch_bounds__(LINES, Terms<Field>::ELEMENTS* Field::BITS > 1024 ? 4 : 5)
    spread(Job job, Stack as, Stack bs, const __grid_constant__ Parts<Field> parts, Field field) {
  using Form = Terms<Field>;
  const u32 halves = 2 * job.term_steps(), half = blockIdx.x % halves;
  const u32 group = blockIdx.x / halves, a_tiles = job.a_count * job.down;
  const bool of_a = group < a_tiles;
  const u32 index = (of_a ? group : group - a_tiles) * LINES + threadIdx.x;
  const i64 tile = of_a ? index / TILE_ROWS : index / TILE_COLUMNS;
  const int tile_lines = of_a ? TILE_ROWS : TILE_COLUMNS, line = index & (tile_lines - 1);
  const u32 each = of_a ? job.down : job.across, matrix = u32(tile) / each;
  const i64 start = i64(u32(tile) % each) * tile_lines, first = i64(half) * Form::ELEMENTS;

  u32 words[Form::ELEMENTS * Field::BITS / 32] = {};
  if (of_a) {
    if (start + line >= as.first.rows) return;
    load_from_row<Field::BITS>(words, as[matrix], start + line, first);
  } else if constexpr (Field::BITS == 1) {
    const u32 block = blockIdx.x - a_tiles * halves;
    return spread_bit_columns(job, bs, (block * LINES + threadIdx.x) / WARP);
  } else {
    const i64 column = start + Form::column_of_line(line);
    if (column >= Packing<Field::BITS>::elements_in(bs.first.columns)) return;
    load_from_column<Field::BITS>(words, bs[matrix], column, first);
  }
  const auto prepared = Form::prepare(field, words);

  const i64 slab_bytes = tile_lines * LINE_BYTES;
  u8* out = (of_a ? job.a : job.b) + slab_offset(line, half % 2 * 16) +
            (tile * parts.terms * job.term_steps() + half / 2) * slab_bytes;
  FW_NO_UNROLL
  for (int t = 0; t < parts.terms; t++, out += job.term_steps() * slab_bytes) {
    Chunk<4> chunk;
    FW_UNROLL
    for (int w = 0; w < 4; w++) chunk.word[w] = Form::term(prepared, parts.of_term[t], w);
    *reinterpret_cast<Chunk<4>*>(out) = chunk;
  }
}

}  // namespace product
