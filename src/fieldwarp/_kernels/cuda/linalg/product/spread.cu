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

template <int BITS, int WORDS>
FW_INLINE void load_from_column(u32 (&words)[WORDS], const Window& b, i64 column, i64 first) {
  using Elements = Packing<BITS>;
  constexpr int ELEMENTS = WORDS * 32 / BITS;
  // A group's loads are under way together, and its words enter at the top.
  constexpr int GROUP = smaller(ELEMENTS, 32), KEPT = WORDS - GROUP * BITS / 32;
  if (first >= b.rows) return;
  const int rows = smaller<i64>(ELEMENTS, b.rows - first), place = column * BITS % 8;
  // Past the last row, that is read again. Loads under a condition would go only a few at a time.
  const u8* at = b.row(first) + column * BITS / 8;
  FW_NO_UNROLL
  for (int left = rows, group = 0; group < ELEMENTS / GROUP; group++, left -= GROUP) {
    FW_UNROLL
    for (int w = 0; w < WORDS; w++) words[w] = w < KEPT ? words[(w + WORDS - KEPT) % WORDS] : 0;
    FW_UNROLL
    for (int i = 0; i < GROUP; i++, at += i < left ? b.stride : 0) {
      const auto element = Elements::element(at, place & 7);
      words[KEPT + i * BITS / 32] |= element << i * BITS % 32;
      if constexpr (BITS > 32) words[KEPT + i * BITS / 32 + 1] = element >> 32;
    }
  }
  FW_UNROLL
  for (int w = 0; w < WORDS; w++)
    if (const int bits = rows * BITS - 32 * w; bits < 32)
      words[w] &= bits > 0 ? (1u << bits) - 1 : 0;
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
