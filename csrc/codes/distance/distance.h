// The distance search on the CPU, as _backends/protocols/distance.py describes it. Each instruction
// set has a file that supplies its vector operations, and builds the templates of trials.h on them.
#pragma once
#include "shared/tableau.h"

namespace distance {

// This is vector `first` times the element `factor`, less vector `second` unless that is -1.
struct Candidate {
  int weight, first, factor, second;
};

// For each word of a vector, a trial keeps a word of the panel, 32 keys and up to so many sums.
constexpr int MOST_SUMS = 128;

// Returns the words of memory that `binary_trials` takes.
FW_INLINE i64 workspace_words(Shape shape) {
  return shape.size() + i64(shape.words) * (2 * TILE + MOST_SUMS);
}

// The last argument of the two that weigh is room for one vector.
struct Kernels {
  void (*binary_trials)(u16* weights, i64 count, const u32* start, Shape, u64 seed, u64 first,
                        int ceiling, u32* workspace);
  Candidate (*lightest_of_bits)(const u32* tableau, Shape, Bits, int ceiling, u32*);
  Candidate (*lightest_of_bytes)(const u32* tableau, Shape, Bytes, int ceiling, u32*);
};

extern const Kernels AVX512, AVX2, NEON, PORTABLE;

}  // namespace distance
