// GF(2) on the one-bit tensor cores: the low bit of a count of common ones is a dot product.
#pragma once
#include "linalg/product/tiles.cuh"

namespace product {

template <>
struct Terms<Gf2> {
  static constexpr bool OF_BYTES = false;
  static constexpr int ELEMENTS = 128, MOST_PRODUCTS = 1;
  using Part = u32;

  static FW_INLINE const u32* prepare(const Gf2&, const u32* words) { return words; }
  static FW_INLINE u32 term(const u32* words, u32, int w) { return words[w]; }

  // A tile takes so little time that what C holds is loaded meanwhile. A lane has two rows of it.
  Chunk<2> old[2];

  template <class Own>
  FW_INLINE void start(const Job& job, const Own& own) {
    if (job.mode == ASSIGN) return;
    for_rows(own, [&](int half, const u8* row, i64 at) {
      old[half] = Chunk<2>::load(row, own.c.columns, at);
    });
  }

  template <class Own, class Visit>
  static FW_INLINE void for_rows(const Own& own, Visit visit) {
    FW_UNROLL
    for (int half = 0; half < 2; half++) {
      const i64 row = own.own_row(lane() % 4, half), at = own.column(lane() % 4) / 8;
      if (row < own.c.rows && at < own.c.columns) visit(half, own.c.row(row), at);
    }
  }

  template <class Own>
  FW_INLINE void add(const Gf2&, Counts&, u32, const Job&, const Own&) {}

  // A run is only two bytes, so four lanes trade theirs until each has whole rows of one patch.
  template <class Own>
  FW_INLINE void store(const Gf2&, Counts& counts, const Job&, const Own& own) {
    u32 runs[PATCHES];
    FW_UNROLL
    for (int patch = 0; patch < PATCHES; patch++) runs[patch] = parities<1>(counts, patch);
    FW_UNROLL
    for (int trade = 0; trade < 4; trade++) {
      const int distance = 1 + trade / 2, low = trade % 2 * (3 - distance);
      u32 &first = runs[low], &second = runs[low + distance];
      const bool is_second = lane() & distance;
      const u32 theirs = from_lane(is_second ? first : second, lane() ^ distance);
      first = is_second ? theirs : first, second = is_second ? second : theirs;
    }
    for_rows(own, [&](int half, u8* row, i64 at) {
      const u32 halves = half ? 0x7632 : 0x5410;
      const Chunk<2> part = {
          {__byte_perm(runs[0], runs[1], halves), __byte_perm(runs[2], runs[3], halves)}};
      (part ^ old[half]).store(row, own.c.columns, at);
    });
  }
};

}  // namespace product
