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

// The operands of a chunk whose pairs of words have their bytes interleaved. They take fewer
// instructions than the bytes in order would, and only the sums need putting back in order.
struct Interleaved {
  Gf2m::Operand of_word[4];

  FW_INLINE explicit Interleaved(const Bytes& bytes) {
    FW_UNROLL
    for (int w = 0; w < 4; w += 2) {
      const auto nibbles = [&](int shift, u32 mask) {
        return (bytes.word[w] >> shift & mask) + 16 * (bytes.word[w + 1] >> shift & mask);
      };
      const Gf2m::Operand x = {nibbles(0, 0x07070707), nibbles(3, 0x07070707),
                               nibbles(6, 0x03030303)};
      of_word[w] = x, of_word[w + 1] = {x.low >> 16, x.middle >> 16, x.high >> 16};
    }
  }

  static FW_INLINE Bytes in_order(const Bytes& sum) {
    const u32* w = sum.word;
    return {{__byte_perm(w[0], w[1], 0x6420), __byte_perm(w[0], w[1], 0x7531),
             __byte_perm(w[2], w[3], 0x6420), __byte_perm(w[2], w[3], 0x7531)}};
  }
};

template <int TARGETS>
__global__ void __launch_bounds__(128, TARGETS > 4 ? 3 : FW_BLOCKS(TARGETS < 4 ? 8 : 6, 5))
    combine(const __grid_constant__ Combination<TARGETS> job, i64 sources, Shape shape,
            Gf2m field) {
  const Place place = shape.place_of(grid_thread(), Bytes::BYTES);
  if (place.at == shape.length) return;
  const auto load = [&](const Shard& shard) {
    return Bytes::load(shard.stripe(place.stripe), shape.length, place.at);
  };

  // Sources go two at a time, so that their terms pair up in three-way XORs. The next two are
  // already on their way.
  Bytes sums[TARGETS] = {}, next[2] = {};
  const auto fetch = [&](int first) {
    FW_UNROLL
    for (int j = 0; j < 2; j++)
      if (first + j < int(sources)) next[j] = load(job.sources[first + j]);
  };
  const auto add = [&](int source, const Bytes& bytes) {
    const Interleaved operands(bytes);
    FW_UNROLL
    for (int i = 0; i < TARGETS; i++) {
      const Gf2m::Factor weight = field.factor(job.weights[source][i]);
      FW_UNROLL
      for (int w = 0; w < 4; w++) sums[i].word[w] ^= field.times(weight, operands.of_word[w]);
    }
  };
  fetch(0);
  FW_NO_UNROLL
  for (int first = 0; first + 1 < int(sources); first += 2) {
    const Bytes now[2] = {next[0], next[1]};
    fetch(first + 2);
    add(first, now[0]), add(first + 1, now[1]);
  }
  if (sources % 2) add(sources - 1, next[0]);

  FW_UNROLL
  for (int i = 0; i < TARGETS; i++) {
    const Shard target = job.targets[i];
    if (!target.data) break;
    sums[i] = Interleaved::in_order(sums[i]);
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
