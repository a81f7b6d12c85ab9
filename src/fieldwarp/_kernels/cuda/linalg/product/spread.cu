// Writes both factors of a product as slabs of terms, padded with zeros along the
// inner dimension: see tiles.cuh.
// A thread makes half a line of each term. Memory bounds the speed: in GF(2^8), 24 bits out for 8.
#include "linalg/product/terms.cuh"

namespace product {

constexpr int THREADS = 128;

template <int BITS, int WORDS>
FW_INLINE void load_from_row(u32 (&words)[WORDS], const Window& a, i64 row, i64 first) {
  FW_UNROLL
  for (int i = 0; i < WORDS / 4; i++) {
    const Chunk<4> chunk = Chunk<4>::load(a.row(row), a.columns, first * BITS / 8 + 16 * i);
    FW_UNROLL
    for (int w = 0; w < 4; w++) words[4 * i + w] = chunk.word[w];
  }
}

// Threads are numbered along the lines of a slab, then the halves of steps, and then the tiles. The
// workspace bounds them, so that 32 bits do.
struct Place {
  u32 line, half, tile, matrix;
  i64 start;  // This is the tile's first row or column.

  FW_INLINE Place(const Job& job, u32 thread, u32 lines, u32 tiles, int tile_lines) {
    const u32 halves = 2 * job.term_steps();
    line = thread % lines, half = thread / lines % halves, tile = thread / lines / halves;
    matrix = tile / tiles, start = i64(tile % tiles) * tile_lines;
  }

  FW_INLINE u8* in_first_term(const Job& job, u8* slabs, u32 slab, int terms, int of_line) const {
    return slabs + (i64(tile) * terms * job.term_steps() + half / 2) * slab +
           slab_offset(of_line, half % 2 * 16);
  }
};

// In GF(2), a thread makes half a line for each of the eight columns in a byte of B.
FW_INLINE void spread_bit_columns(const Job& job, const Stack& bs, u32 thread) {
  const Place own(job, thread, job.b_slab / LINE_BYTES / 8, job.across, TILE_COLUMNS);
  const i64 byte = own.start / 8 + own.line;
  if (own.matrix >= job.b_count || byte >= bs.first.columns) return;
  Chunk<8> columns[4];
  FW_UNROLL
  for (int w = 0; w < 4; w++)
    columns[w] = load_bit_columns(bs[own.matrix], (4 * i64(own.half) + w) * 32, byte);
  u8* const out = own.in_first_term(job, job.b, job.b_slab, 1, line_in_runs(8 * own.line));
  FW_UNROLL
  for (int i = 0; i < 8; i++)
    *reinterpret_cast<Chunk<4>*>(out + slab_offset(line_in_runs(i), 0)) = {
        {columns[0].word[i], columns[1].word[i], columns[2].word[i], columns[3].word[i]}};
}

// The first `a_blocks` take A, and the others take B.
template <class Field>
__global__ void __launch_bounds__(THREADS, Terms<Field>::ELEMENTS* Field::BITS > 1024 ? 4 : 5)
    spread(Job job, Stack as, Stack bs, i64 a_blocks, const __grid_constant__ Parts<Field> parts,
           Field field) {
  using Form = Terms<Field>;
  const bool of_a = blockIdx.x < a_blocks;
  const u32 thread = (blockIdx.x - (of_a ? 0 : u32(a_blocks))) * THREADS + threadIdx.x;
  if (Field::BITS == 1 && !of_a) return spread_bit_columns(job, bs, thread);
  const u32 slab = of_a ? job.a_slab : job.b_slab;
  const Place own(job, thread, slab / LINE_BYTES, of_a ? job.down : job.across,
                  of_a ? TILE_ROWS : TILE_COLUMNS);
  if (own.matrix >= (of_a ? job.a_count : job.b_count)) return;

  const i64 first = i64(own.half) * Form::ELEMENTS;
  u32 words[Form::ELEMENTS * Field::BITS / 32] = {};
  if (of_a) {
    if (own.start + own.line >= as.first.rows) return;
    load_from_row<Field::BITS>(words, as[own.matrix], own.start + own.line, first);
  } else if constexpr (Field::BITS > 1) {
    const i64 column = own.start + Form::column_of_line(own.line);
    if (column >= Packing<Field::BITS>::elements_in(bs.first.columns)) return;
    load_from_column<Field::BITS>(words, bs[own.matrix], column, first);
  }
  const auto prepared = Form::prepare(field, words);

  u8* out = own.in_first_term(job, of_a ? job.a : job.b, slab, parts.terms, own.line);
  FW_NO_UNROLL
  for (int t = 0; t < parts.terms; t++, out += job.term_steps() * slab) {
    Chunk<4> chunk;
    FW_UNROLL
    for (int w = 0; w < 4; w++) chunk.word[w] = Form::term(prepared, parts.of_term[t], w);
    *reinterpret_cast<Chunk<4>*>(out) = chunk;
  }
}

}  // namespace product
