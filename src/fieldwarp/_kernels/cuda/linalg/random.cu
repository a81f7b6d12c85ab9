// Fills a buffer with the words of shared/random.h. A thread makes one block of them.
// The multiplier bounds the speed.
#include "linalg/arithmetic/packing.cuh"
#include "shared/random.h"
#include "threads.cuh"

namespace random_words {

__global__ void __launch_bounds__(256) fill(u8* out, i64 size, Source source) {
  const auto [part] = source.block(grid_thread());
  WordArray<u64, 4>{{part[0], part[1], part[2], part[3]}}.store(out, size, grid_thread() * BLOCK);
}

}  // namespace random_words
