// GF(p) on the 8-bit tensor cores. The terms are the bytes of a residue, and each of A meets each
// of B. Horner's rule joins the products in the counts themselves, from the highest power of 256.
//
// A count is below p after each product, so the next may add 2^15 products of bytes to it.
#pragma once
#include "linalg/product/tiles.cuh"

namespace product {

template <>
struct Terms<Gfp> {
  static constexpr bool OF_BYTES = true;
  static constexpr int ELEMENTS = 16, MOST_PRODUCTS = 16;
  using Part = u32;

  static FW_INLINE int column_of_line(int line) { return line; }
  static FW_INLINE const u32* prepare(const Gfp&, const u32* words) { return words; }

  static FW_INLINE u32 term(const u32* words, u32 byte, int w) {
    const auto pair = [&](int i) {
      return __byte_perm(words[i], words[i + 1], 0x40 + 0x11 * byte);
    };
    return __byte_perm(pair(4 * w), pair(4 * w + 2), 0x5410);
  }

  // The weight is 256 if the next product belongs to a lower power, and else 1.
  FW_INLINE void add(const Gfp& field, Counts& counts, u32 weight, const Job&, u32) {
    const Gfp::Operand by = field.operand(weight);
    FW_UNROLL
    for (int r = 0; r < 128; r++) counts[r] = field.times(counts[r], by);
  }

  FW_INLINE void store(const Gfp& field, Counts& counts, const Job& job, const Tile& tile) {
    const Window c = job.c[tile.matrix];
    const i64 left = tile.column * TILE_COLUMNS + lane() % 4 * 2;
    const int inside = smaller<i64>(TILE_COLUMNS, c.columns / 4 - left);
    FW_UNROLL
    for (int half = 0; half < 2; half++) {
      if (tile.own_row(half) >= c.rows) break;
      u32* row = reinterpret_cast<u32*>(c.row(tile.own_row(half))) + left;
      const auto count = [&](int i) -> u32& { return counts[i / 2 * 4 + 2 * half + i % 2]; };
      const auto column = [](int i) { return i / 2 * 8 + i % 2; };
      if (job.mode != ASSIGN) {
        FW_UNROLL
        for (int i = 0; i < 64; i++) {
          const u32 old = column(i) < inside ? row[column(i)] : 0;
          count(i) = combined(field, job.mode, old, count(i));
        }
      }
      FW_UNROLL
      for (int i = 0; i < 64; i++)
        if (column(i) < inside) row[column(i)] = count(i);
    }
  }
};

}  // namespace product
