// Stacks of matrices as the products take them, and ways to load and to turn their elements.
#pragma once
#include <ptx/loads.cuh>
#include "linalg/arithmetic/packing.cuh"

namespace product {

// The matrices of a stack lie `step` bytes apart. With a step of zero, one matrix serves for all.
struct Stack {
  Window first;
  i64 step;

  FW_INLINE Window operator[](i64 index) const {
    return {first.data + index * step, first.rows, first.columns, first.stride};
  }
};

// Loads WORDS words from the same place in row after row, with no branch, so that all are in flight
// at once. It reads only aligned chunks that hold a byte of the row, and bytes past its end are
// junk. The cache gets so many SURROUNDING bytes with each.
template <int BITS, int WORDS, int SURROUNDING = 128>
class Loader {
 public:
  FW_INLINE Loader(const Window& matrix, i64 row, i64 at) {
    const i64 first = smaller(at, (matrix.columns - 1) & -BYTES);
    at_ = matrix.row(row) + first, to_last_ = smaller<i64>(BYTES, matrix.columns - first) - 1;
  }

  static FW_INLINE bool is_aligned(const Window& matrix) {
    return (u64(matrix.data) | (matrix.rows > 1 ? matrix.stride : 0)) % BYTES == 0;
  }

  FW_INLINE void advance(i64 stride) { at_ += stride; }

  template <bool ALIGNED>
  FW_INLINE Chunk<WORDS> load() const {
    if constexpr (ALIGNED) return load_with_surroundings<WORDS, SURROUNDING>(at_);
    const u32 before = u64(at_) % BYTES & -u32(divide_up(BITS, 8));
    const u8* const first = reinterpret_cast<const u8*>(u64(at_) & -u64(BYTES));
    const Chunk<WORDS> halves[] = {
        load_with_surroundings<WORDS, SURROUNDING>(first),
        load_with_surroundings<WORDS, SURROUNDING>(first + ((before + to_last_) & BYTES))};
    u32 words[2 * WORDS];
    FW_UNROLL
    for (int i = 0; i < 2 * WORDS; i++) words[i] = halves[i / WORDS].word[i % WORDS];
    FW_UNROLL
    for (int distance = WORDS / 2; distance; distance /= 2) {
      FW_UNROLL
      for (int i = 0; i < WORDS + distance; i++)
        words[i] = before & 4 * distance ? words[i + distance] : words[i];
    }
    Chunk<WORDS> chunk;
    FW_UNROLL
    for (int i = 0; i < WORDS; i++)
      chunk.word[i] = BITS < 32 ? __funnelshift_r(words[i], words[i + 1], 8 * before) : words[i];
    return chunk;
  }

 private:
  static constexpr int BYTES = 4 * WORDS;
  const u8* at_;
  u32 to_last_;  // The last byte that is wanted lies so far on.
};

// Loads a chunk from each of some rows. Past the last row, that is read again.
template <int BITS, int SURROUNDING, bool ALIGNED, int ROWS, int WORDS>
FW_INLINE void load_chunks(Chunk<WORDS> (&chunks)[ROWS], const Window& matrix, i64 top, i64 left) {
  top = smaller(top, matrix.rows - 1);
  const int more = smaller<i64>(ROWS, matrix.rows - 1 - top);
  Loader<BITS, WORDS, SURROUNDING> loader(matrix, top, left);
  FW_UNROLL
  for (int row = 0; row < ROWS; row++) {
    chunks[row] = loader.template load<ALIGNED>();
    if (row < more) loader.advance(matrix.stride);
  }
}

// Does the same at whichever alignment the matrix has.
template <int BITS, int SURROUNDING = 128, int ROWS, int WORDS>
FW_INLINE void load_any_chunks(Chunk<WORDS> (&chunks)[ROWS], const Window& matrix, i64 top,
                               i64 left) {
  if (Loader<BITS, WORDS>::is_aligned(matrix))
    load_chunks<BITS, SURROUNDING, true>(chunks, matrix, top, left);
  else
    load_chunks<BITS, SURROUNDING, false>(chunks, matrix, top, left);
}

// Loads a column from row `first` on, as if it were a row. The words must be zeros, and stay so
// past its end.
template <int BITS, int WORDS>
FW_INLINE void load_from_column(u32 (&words)[WORDS], const Window& b, i64 column, i64 first) {
  using Elements = Packing<BITS>;
  constexpr int ELEMENTS = WORDS * 32 / BITS;
  // A group's loads are under way together, and its words enter at the top.
  constexpr int GROUP = smaller(ELEMENTS, 32), KEPT = WORDS - GROUP * BITS / 32;
  if (first >= b.rows) return;
  const int rows = smaller<i64>(ELEMENTS, b.rows - first);
  // Past the last row, that is read again. Loads under a condition would go only a few at a time.
  const u8* at = b.row(first) + column * BITS / 8;
  FW_NO_UNROLL
  for (int left = rows, group = 0; group < ELEMENTS / GROUP; group++, left -= GROUP) {
    FW_UNROLL
    for (int w = 0; w < WORDS; w++) words[w] = w < KEPT ? words[(w + WORDS - KEPT) % WORDS] : 0;
    FW_UNROLL
    for (int i = 0; i < GROUP; i++, at += i < left ? b.stride : 0) {
      const auto element = Elements::element(at, 0);
      words[KEPT + i * BITS / 32] |= element << i * BITS % 32;
      if constexpr (BITS > 32) words[KEPT + i * BITS / 32 + 1] = element >> 32;
    }
  }
  FW_UNROLL
  for (int w = 0; w < WORDS; w++)
    if (const int bits = rows * BITS - 32 * w; bits < 32)
      words[w] &= bits > 0 ? (1u << bits) - 1 : 0;
}

// Turns 32 elements into BITS bit planes, and back. Element y of word j is bit BITS y + j of each
// plane.
template <int BITS>
FW_INLINE void transpose_bits(u32* words) {
  FW_UNROLL
  for (int distance = 1; distance < BITS; distance *= 2) {
    const u32 mask = ~0u / ((1u << distance) + 1);  // This has the lower half of each 2 `distance`.
    FW_UNROLL
    for (int j = 0; j < BITS; j++)
      if (!(j & distance)) {
        const u32 changed = (words[j] >> distance ^ words[j + distance]) & mask;
        words[j + distance] ^= changed;
        words[j] ^= changed << distance;
      }
  }
}

// Returns which of those elements a bit of the planes belongs to.
template <int BITS>
FW_INLINE constexpr u32 element_of_bit(u32 bit) {
  return bit % BITS * (32 / BITS) + bit / BITS;
}

// Loads 32 rows, from `top` on, of the eight columns of bits in one byte. Each column gives a word,
// which has zeros past the last row.
FW_INLINE Chunk<8> load_bit_columns(const Window& b, i64 top, i64 byte) {
  Chunk<8> columns = {};
  if (top >= b.rows) return columns;
  // Past the last row, that is read again. Loads under a condition would go only a few at a time.
  const int rows = smaller<i64>(32, b.rows - top);
  const u8* at = b.row(top) + byte;
  FW_UNROLL
  for (int i = 0; i < 32; i++, at += i < rows ? b.stride : 0)
    columns.word[i % 8] |= u32(*at) << i / 8 * 8;
  transpose_bits<8>(columns.word);
  FW_UNROLL
  for (u32& word : columns.word) word &= ~0u >> (32 - rows);
  return columns;
}

}  // namespace product
