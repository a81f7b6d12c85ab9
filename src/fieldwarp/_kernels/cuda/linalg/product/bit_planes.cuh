// GF(2^m) on the one-bit tensor cores, as products over GF(2): 24 in GF(2^8), and 63 in GF(2^16).
//
// A product is a b = the sum over t of f_t(a) f_t(b) w_t, where each f_t is a sum of some of an
// element's bits. The parts say of which, and the plan has the weights w_t.
#pragma once
#include "linalg/product/tiles.cuh"

namespace product {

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

template <class Field, int MOST>
struct BitPlaneTerms {
  static constexpr bool OF_BYTES = false;
  static constexpr int ELEMENTS = 128, MOST_PRODUCTS = MOST, BITS = Field::BITS;
  using Part = u32;

  WordArray<u32, BITS> planes[4];  // They cover two rows of twice 32 columns.

  static FW_INLINE int column_of_line(int line) {
    const int column = adjacent_column(line), bit = column % 32;
    return column - bit + bit % BITS * (32 / BITS) + bit / BITS;
  }

  static FW_INLINE const u32* prepare(const Field&, u32* words) {
    FW_UNROLL
    for (int w = 0; w < 4; w++) transpose_bits<BITS>(words + BITS * w);
    return words;
  }

  static FW_INLINE u32 term(const u32* words, u32 bits, int w) {
    u32 sum = 0;
    FW_UNROLL
    for (int i = 0; i < BITS; i++) sum ^= words[BITS * w + i] & -(bits >> i & 1);
    return sum;
  }

  // The counts are not cleared between products, so the weight of product t is w_t + w_(t + 1).
  FW_INLINE void add(const Field&, Counts& counts, u32 weight, const Job&, u32) {
    const Chunk<4> bits = parities(counts);
    FW_UNROLL
    for (int i = 0; i < 4 * BITS; i++)
      planes[i / BITS].word[i % BITS] ^= bits.word[i / BITS] & -(weight >> i % BITS & 1);
  }

  FW_INLINE void store(const Field& field, Counts&, const Job& job, const Tile& tile) {
    FW_UNROLL
    for (int i = 0; i < 4; i++) {
      const i64 column = tile.column * TILE_COLUMNS + lane() % 4 * 64 + i % 2 * 32;
      transpose_bits<BITS>(planes[i].word);
      deliver(field, job.mode, job.c[tile.matrix], tile.own_row(i / 2), column * (BITS / 8),
              planes[i]);
    }
  }
};

template <>
struct Terms<Gf2m> : BitPlaneTerms<Gf2m, 24> {};

template <>
struct Terms<Gf2w> : BitPlaneTerms<Gf2w, 63> {};

}  // namespace product
