// A product over any field as a few products of bit or byte matrices, for the tensor cores.
//
// Each operand is spread into terms: sums of bit planes, bytes, or residues modulo small numbers. A
// plan lists which terms of A and of B to multiply, and the weight with which each product enters
// the result.
//
// An operand is cut into tiles of lines: rows of A, columns of B. Memory holds, for each tile, each
// term and each step along the inner dimension, one slab of 32 bytes a line. That is the order and
// the form in which the tensor cores take them, so plain copies load them. The tiles of a stack's
// matrices follow each other. Lines past an operand's end hold junk, whose products are not stored.
//
// The inner dimension may be cut into pieces of equal length. Each then has its own matrix of C.
#pragma once
#include "linalg/arithmetic/fields.cuh"
#include "linalg/product/mode.cuh"
#include "linalg/product/operands.cuh"
#include "threads.cuh"

namespace product {

constexpr int TILE_ROWS = 128, TILE_COLUMNS = 256, LINE_BYTES = 32;
constexpr int A_SLAB = TILE_ROWS * LINE_BYTES, B_SLAB = TILE_COLUMNS * LINE_BYTES;

// Returns where a byte of a line lies in its slab.
FW_INLINE constexpr int slab_offset(int line, int byte) {
  return line / 8 * 256 + byte / 16 * 128 + line % 8 * 16 + byte % 16;
}

// Each family of fields specializes this, with these members:
//   OF_BYTES          whether terms are bytes, not bits
//   ELEMENTS          how many elements make half a line of a slab
//   MOST_PRODUCTS     the length of its longest plan
//   column_of_line    which column of its tile a line of B holds
//   Part              what a term takes of an element, such as some of its bits or one byte
//   prepare, term     word w of a term of those elements, once they are prepared
//   add, store        a thread's part of a tile, from the counts after each product
// The families of residues.cuh leave the first and the last of these to Terms<Residues>.
template <class Field>
struct Terms;

template <class Field>
struct Plan {
  int terms, products;
  struct Product {
    u16 a_term, b_term;
    u32 weight;
  } product[Terms<Field>::MOST_PRODUCTS];
};

template <class Field>
struct Parts {
  int terms;
  typename Terms<Field>::Part of_term[Terms<Field>::MOST_PRODUCTS];
};

// Tiles are numbered down bands of this many, so that those in work together share their operands.
constexpr int BAND = 16;

struct Tile {
  u32 matrix;  // This is of C, and so counts pieces too.
  i64 row, column;

  // Eight warps share a tile, 16 rows each. Count r of lane l is in its warp's row
  // l / 4 + 8 (r / 2 % 2), and in line 8 (r / 4) + 2 (l % 4) + r % 2 of B.
  FW_INLINE i64 own_row(int half) const {
    return row * TILE_ROWS + threadIdx.x / WARP * 16 + lane() / 4 + 8 * half;
  }
};

// The kernels that multiply slabs are given this.
struct Job {
  Stack c;
  u8 *a, *b;
  u32 a_count, b_count;  // The operands have so many matrices, of which a single one serves all.
  u32 down, across;      // These count the tiles of one matrix.
  u32 tiles;             // This counts those of all of C.
  u32 pieces;
  i64 steps;  // Each piece of each term has so many.
  Mode mode;

  FW_INLINE Tile tile(u32 number) const {
    const u32 matrix = number / (down * across), own = number % (down * across);
    const u32 per_band = BAND * across, top = own / per_band * BAND;
    const u32 height = smaller<u32>(BAND, down - top);
    return {matrix, top + own % per_band % height, own % per_band / height};
  }

  // These return the first slab that a tile takes of the first term.
  FW_INLINE const u8* a_slabs(const Tile& tile, int terms) const {
    return a + first_slab(tile, a_count, down, tile.row, terms) * A_SLAB;
  }

  FW_INLINE const u8* b_slabs(const Tile& tile, int terms) const {
    return b + first_slab(tile, b_count, across, tile.column, terms) * B_SLAB;
  }

  FW_INLINE i64 term_steps() const { return pieces * steps; }

 private:
  FW_INLINE i64 first_slab(const Tile& tile, u32 count, u32 each, i64 own, int terms) const {
    const u32 before = count > 1 ? tile.matrix / pieces * each : 0;
    return (before + own) * terms * term_steps() + tile.matrix % pieces * steps;
  }
};

using Counts = u32[128];

// Returns the column that gives a lane 64 adjacent ones, in the order of its counts.
FW_INLINE constexpr int adjacent_column(int line) {
  return line / 2 % 4 * 64 + line / 8 * 2 + line % 2;
}

// Returns the low bits of the counts, as two rows of twice 32 columns.
FW_INLINE Chunk<4> parities(const Counts& counts) {
  Chunk<4> bits = {};
  FW_UNROLL
  for (int r = 0; r < 128; r++) {
    u32& word = bits.word[(r & 2) + r / 64];
    word = __funnelshift_r(word, counts[r], 1);
  }
  return bits;
}

}  // namespace product
