// The CPU's kernels of erasure codes, which make shards from other shards.
#pragma once
#include "shared/shard_fields.h"

namespace erasure {

constexpr int MOST_WEIGHTED_SOURCES = 256, TARGETS_AT_ONCE = 4, LARGEST_VECTOR = 64;

// A map of bytes that is linear over GF(2), in the forms that the instruction sets take.
struct ByteMap {
  ByteMap() = default;
  explicit ByteMap(const u8* images_of_bits);

  // These are the images of each value of a byte's low half, and of its high half.
  alignas(16) u8 low[16], high[16];
  // Byte 7 - i selects the bits whose sum is bit i of the image.
  u64 matrix;
  // Each row is filled with the image of one bit.
  alignas(16) u8 repeated[8][16];
};

// Entry c multiplies by c in GF(2^8).
extern const ByteMap* const PRODUCTS;

// A linear map of pairs of bytes. Part [i][j] gives what byte j adds to byte i of the image.
struct WideMap {
  const ByteMap* parts[2][2];

  // Returns the map that multiplies by an element of GF(2^16).
  static FW_INLINE WideMap times(u32 factor) {
    const u32 low = factor % 256, high = factor / 256;
    const ByteMap& times_u_squared = PRODUCTS[1 << U_SQUARED_POWER];
    const u32 folded = times_u_squared.low[high % 16] ^ times_u_squared.high[high / 16];
    return {{{PRODUCTS + low, PRODUCTS + folded}, {PRODUCTS + high, PRODUCTS + (low ^ high)}}};
  }
};

// These go between the stored symbols of GF(2^16) and its elements.
extern const WideMap TO_ELEMENTS, TO_SYMBOLS;

// All shards have one shape, with a row for each stripe. Each target becomes a sum of multiples of
// the sources, plus its addend unless `addends` is null. A target may be its own addend.
struct Shards {
  const Window *targets, *sources, *addends;
};

// Each target has a row of these, with the entry of PRODUCTS that multiplies each source.
struct Weights {
  const ByteMap* const* maps;
  i64 rows, columns;
};

// The blocks of points in which the sources lie, or the targets. _backends/additive_fft.py explains
// this and the next structure.
struct Blocks {
  i64 count;
  const int* starts;
  // These have an entry for each row of each block. The last has one more, and counts the rows
  // before it that have a shard.
  const int* shards;
  const u16* factors;
  const int* filled_before;
};

struct Transform {
  bool is_wide;  // The field is GF(2^16), and not GF(2^8).
  int levels;
  Blocks sources, targets;
  const u16 *twiddles, *slopes, *couplings;

  // In GF(2^8), several blocks of sources are coupled to the targets as a weighted sum.
  FW_INLINE bool couples_by_weights() const { return !is_wide && sources.count > 1; }

  // So many blocks of targets are made together.
  FW_INLINE i64 together() const { return couples_by_weights() ? TARGETS_AT_ONCE : 1; }

  // The kernel works on so many rows: those of every block of sources, and of those targets.
  FW_INLINE i64 rows() const {
    return (sources.count + smaller(together(), targets.count)) << levels;
  }
};

// Returns room for a transform of such shards, without its memory. Rows are whole pairs of vectors.
Window room_for(const Transform& transform, Window shard);

struct InstructionSet {
  const char* name;
  void (*combine)(Shards, Weights);
  void (*transform)(Shards, const Transform&, Window room);
};

extern const InstructionSet GFNI, AVX2, NEON, PORTABLE;

}  // namespace erasure
