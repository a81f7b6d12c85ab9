// A few weighted sums of shards over GF(2^8), and copies of shards. Everything but the shards comes
// with the launch, so these kernels need no memory of their own.
//
// A thread makes 16 bytes of every target, and reads each source once. Memory and the integer
// units bound the speed about equally at four targets.
#include "chunk.cuh"
#include "erasure/shard.cuh"
#include "linalg/arithmetic/gf2m.cuh"
#include "threads.cuh"

namespace erasure {

constexpr int MOST_SOURCES = 128, MOST_COPIES = 120;
using Bytes = Chunk<4>;

template <int TARGETS>
struct Combination {
  // A target or an addend without data is left out.
  Shard targets[TARGETS], addends[TARGETS], sources[MOST_SOURCES];
  u8 weights[MOST_SOURCES][TARGETS];
};

template <int TARGETS>
__global__ void __launch_bounds__(128, TARGETS <= 4 ? FW_BLOCKS(8, 5) : 4)
    combine(const __grid_constant__ Combination<TARGETS> job, i64 sources, Shape shape,
            Gf2m field) {
  const Place place = shape.place_of(grid_thread(), Bytes::BYTES);
  if (place.at == shape.length) return;
  const auto load = [&](const Shard& shard) {
    return Bytes::load(shard.stripe(place.stripe), shape.length, place.at);
  };

  Bytes sums[TARGETS] = {}, next = load(job.sources[0]);
  FW_NO_UNROLL
  for (int j = 0; j < int(sources); j++) {
    Gf2m::Operand operands[4];
    FW_UNROLL
    for (int w = 0; w < 4; w++) operands[w] = field.operand(next.word[w]);
    if (j + 1 < int(sources)) next = load(job.sources[j + 1]);
    FW_UNROLL
    for (int i = 0; i < TARGETS; i++) {
      const Gf2m::Factor weight = field.factor(job.weights[j][i]);
      FW_UNROLL
      for (int w = 0; w < 4; w++) sums[i].word[w] ^= field.times(weight, operands[w]);
    }
  }

  FW_UNROLL
  for (int i = 0; i < TARGETS; i++) {
    const Shard target = job.targets[i];
    if (!target.data) break;
    if (job.addends[i].data) sums[i] = sums[i] ^ load(job.addends[i]);
    sums[i].store(target.stripe(place.stripe), shape.length, place.at);
  }
}

struct Copies {
  Shard pairs[MOST_COPIES][2];  // Each is a target and its original.
};

// Each copy has an equal share of the blocks.
FW_ON_DEMAND __global__ void __launch_bounds__(256)
    copy(const __grid_constant__ Copies job, i64 blocks_for_each, Shape shape) {
  const auto& [target, original] = job.pairs[blockIdx.x / u32(blocks_for_each)];
  const i64 piece = i64(blockIdx.x % u32(blocks_for_each)) * blockDim.x + threadIdx.x;
  const Place place = shape.place_of(piece, Bytes::BYTES);
  Bytes::load(original.stripe(place.stripe), shape.length, place.at)
      .store(target.stripe(place.stripe), shape.length, place.at);
}

}  // namespace erasure
