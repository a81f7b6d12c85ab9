// GF(2) on the one-bit tensor cores: the low bit of a count of common ones is a dot product.
#pragma once
#include "linalg/product/tiles.cuh"

namespace product {

template <>
struct Terms<Gf2> {
  static constexpr bool OF_BYTES = false;
  static constexpr int ELEMENTS = 128, MOST_PRODUCTS = 1;
  using Part = u32;

  static FW_INLINE int column_of_line(int line) { return adjacent_column(line); }
  static FW_INLINE const u32* prepare(const Gf2&, const u32* words) { return words; }
  static FW_INLINE u32 term(const u32* words, u32, int w) { return words[w]; }

  FW_INLINE void add(const Gf2&, Counts&, u32, const Job&, u32) {}

  FW_INLINE void store(const Gf2& field, Counts& counts, const Job& job, const Tile& tile) {
    const Chunk<4> bits = parities(counts);
    const i64 at = tile.column * (TILE_COLUMNS / 8) + lane() % 4 * 8;
    FW_UNROLL
    for (int half = 0; half < 2; half++) {
      const Chunk<2> part = {{bits.word[2 * half], bits.word[2 * half + 1]}};
      deliver(field, job.mode, job.c[tile.matrix], tile.own_row(half), at, part);
    }
  }
};

}  // namespace product
