// The lines of a thin product's large factor in a lane's registers: rows of A, or columns of B that
// are turned on the way.
#pragma once
#include "linalg/product/operands.cuh"

namespace product {

// A lane holds the same 16 bytes of each of this many lines of the large factor.
constexpr int OWN_LINES = 8;
using Words = u32[OWN_LINES];
using Lines = Words[4];

// Loads a lane's 16 bytes of each of its lines, from byte `at` of line `first` on.
template <int BITS, int SURROUNDING>
struct LineLoader {
  const Window& large;
  i64 first, at;

  FW_INLINE void load(Lines& lines, bool of_columns) const {
    if constexpr (BITS > 1) {
      if (of_columns)
        return Loader<BITS, WORDS>::is_aligned(large) ? load_columns<true>(lines)
                                                      : load_columns<false>(lines);
    }
    Loader<BITS, 4>::is_aligned(large) ? load_rows<true>(lines) : load_rows<false>(lines);
  }

 private:
  // A lane's columns take BITS bytes of a row, which it loads in chunks of so many words.
  static constexpr int WORDS = smaller(BITS / 4, 4);

  template <bool ALIGNED>
  FW_INLINE void load_rows(Lines& lines) const {
    Chunk<4> rows[OWN_LINES];
    load_chunks<BITS, SURROUNDING, ALIGNED>(rows, large, first, at);
    FW_UNROLL
    for (int i = 0; i < 4 * OWN_LINES; i++) lines[i % 4][i / 4] = rows[i / 4].word[i % 4];
  }

  template <bool ALIGNED>
  FW_INLINE void load_columns(Lines& lines) const {
    constexpr int SIZE = BITS / 8, CHUNKS = BITS / 4 / WORDS;
    Chunk<WORDS> chunks[CHUNKS][16 / SIZE];
    FW_UNROLL
    for (int i = 0; i < CHUNKS; i++)
      load_chunks<BITS, SURROUNDING, ALIGNED>(chunks[i], large, u64(at) / SIZE,
                                              first * SIZE + 4 * WORDS * i);
    const auto word = [&](int row, int w) { return chunks[w / WORDS][row].word[w % WORDS]; };
    FW_UNROLL
    for (int i = 0; i < 4 * OWN_LINES; i++) {
      const int w = i / OWN_LINES, l = i % OWN_LINES, halves = l % 2 ? 0x7632 : 0x5410;
      if constexpr (SIZE == 1) {
        const auto pair = [&](int row) {
          return __byte_perm(word(row, l / 4), word(row + 1, l / 4), l & 2 ? 0x7362 : 0x5140);
        };
        lines[w][l] = __byte_perm(pair(4 * w), pair(4 * w + 2), halves);
      } else if constexpr (SIZE == 2) {
        lines[w][l] = __byte_perm(word(2 * w, l / 2), word(2 * w + 1, l / 2), halves);
      } else {
        constexpr int EACH = SIZE / 4;
        lines[w][l] = word(w / EACH, l * EACH + w % EACH);
      }
    }
  }
};

}  // namespace product
