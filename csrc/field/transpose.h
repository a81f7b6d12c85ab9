// Transposition of matrices of bits and of bytes.
//
// A tile has a cache line of each of its rows, both before and after. It is copied into the
// first-level cache, where shuffles transpose its bytes. A tile of bits is eight of bytes, once
// each square of eight bits by eight is transposed. Memory bounds the speed.
#pragma once
#include "field/product.h"

namespace field {
namespace {

// Each lane has COUNT bits. Bit j of a lane of vector i trades places with bit i of vector j.
template <int COUNT, int DISTANCE = COUNT / 2, class Vector>
FW_INLINE void transpose_lanes(Vector (&vectors)[COUNT]) {
  constexpr u32 LOWER = ~0u / ((1 << DISTANCE) + 1);
  FW_UNROLL
  for (int i = 0; i < COUNT; i++)
    if (!(i & DISTANCE)) {
      const Vector changed = (vectors[i] >> DISTANCE ^ vectors[i + DISTANCE]) & LOWER;
      vectors[i] ^= changed << DISTANCE, vectors[i + DISTANCE] ^= changed;
    }
  if constexpr (DISTANCE > 1) transpose_lanes<COUNT, DISTANCE / 2>(vectors);
}

// A byte's place is the number of its vector and then its place in its section. Each round rotates
// the bits of that to the left.
template <int ROUNDS, int COUNT, class Vector>
FW_INLINE void rotate_places(Vector (&vectors)[COUNT]) {
  Pair<Vector> mixed[COUNT / 2];
  FW_UNROLL
  for (int i = 0; i < COUNT / 2; i++) mixed[i] = interleave<1>(vectors[i], vectors[i + COUNT / 2]);
  FW_UNROLL
  for (int i = 0; i < COUNT / 2; i++)
    vectors[2 * i] = mixed[i].first, vectors[2 * i + 1] = mixed[i].second;
  if constexpr (ROUNDS > 1) rotate_places<ROUNDS - 1>(vectors);
}

struct alignas(CACHE_LINE) Tile {
  u8 rows[CACHE_LINE][CACHE_LINE];
};

// Fills `out` with columns of the tile.
template <class Isa>
__attribute__((noinline)) void transpose_tile(Window out, const Tile& tile) {
  for (i64 top = 0; top < out.rows; top += SECTION)
    for (i64 left = 0; left < out.columns; left += Isa::BYTES) {
      typename Isa::Vector vectors[SECTION];
      FW_UNROLL
      for (int i = 0; i < SECTION; i++)
        vectors[i] = Isa::load_sections(&tile.rows[left + i][top], SECTION * CACHE_LINE);
      rotate_places<4>(vectors);
      const i64 bytes = smaller<i64>(Isa::BYTES, out.columns - left);
      FW_UNROLL
      for (int i = 0; i < SECTION; i++)
        if (top + i < out.rows) Isa::store(out.row(top + i) + left, vectors[i], bytes);
    }
}

// This takes one byte, or one square of bits, at a time.
template <int PER_BYTE>
__attribute__((noinline)) void transpose_squares(Window out, Window matrix) {
  for (i64 top = 0; top < matrix.rows; top += PER_BYTE)
    for (i64 left = 0; left < matrix.columns; left++) {
      u64 square = 0;
      FW_UNROLL
      for (int i = 0; i < PER_BYTE; i++)
        if (top + i < matrix.rows) square |= u64(matrix.row(top + i)[left]) << 8 * i;
      const auto exchange = [&](int distance, u64 mask) {
        const u64 changed = (square >> distance ^ square) & mask;
        square ^= changed ^ changed << distance;
      };
      if constexpr (PER_BYTE > 1)
        exchange(7, 0x00AA00AA00AA00AA), exchange(14, 0x0000CCCC0000CCCC), exchange(28, 0xF0F0F0F0);
      FW_UNROLL
      for (int i = 0; i < PER_BYTE; i++)
        if (left * PER_BYTE + i < out.rows)
          out.row(left * PER_BYTE + i)[top / PER_BYTE] = square >> 8 * i;
    }
}

// A byte holds PER_BYTE elements, and `out` has a row for each column that is wanted.
template <class Isa, int PER_BYTE>
void transpose(Window out, Window matrix) {
  using Vector = typename Isa::Vector;
  constexpr int SIDE = PER_BYTE * CACHE_LINE, ROW_BYTES = PER_BYTE > 1 ? 2 : 4;
  Tile tiles[PER_BYTE];
  for (i64 top = 0; top < matrix.rows; top += SIDE)
    for (i64 left = 0; left * PER_BYTE < out.rows; left += CACHE_LINE) {
      const Window from = part(matrix, top, left, SIDE, CACHE_LINE);
      const Window to = part(out, left * PER_BYTE, top / PER_BYTE, SIDE, CACHE_LINE);
      // A tile costs as much as a few bytes for each of its rows, before and after.
      if (from.rows * from.columns < ROW_BYTES * (from.rows + to.rows) + 64 * PER_BYTE) {
        transpose_squares<PER_BYTE>(to, from);
        continue;
      }
      for (i64 row = 0; row < from.rows; row += PER_BYTE)
        for (i64 at = 0; at < from.columns; at += Isa::BYTES) {
          const i64 bytes = smaller<i64>(Isa::BYTES, from.columns - at);
          Vector vectors[PER_BYTE];
          FW_UNROLL
          for (int i = 0; i < PER_BYTE; i++) {
            __builtin_prefetch(from.row(row + i) + at + 2 * CACHE_LINE, 0, 2);
            vectors[i] = row + i < from.rows ? Isa::load(from.row(row + i) + at, bytes) : Vector{};
          }
          if constexpr (PER_BYTE > 1) transpose_lanes(vectors);
          FW_UNROLL
          for (int i = 0; i < PER_BYTE; i++)
            set_word(tiles[i].rows[row / PER_BYTE] + at, 0, vectors[i]);
        }
      for (int i = 0; i < smaller<i64>(PER_BYTE, to.rows); i++)
        transpose_tile<Isa>(
            {to.row(i), divide_up(to.rows - i, PER_BYTE), to.columns, PER_BYTE * to.stride},
            tiles[i]);
    }
}

}  // namespace
}  // namespace field
