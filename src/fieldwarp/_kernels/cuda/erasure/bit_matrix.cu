// Many weighted sums of shards over GF(2^8), as one product of bits on the tensor cores.
//
// A weight is an 8 x 8 matrix of bits, and the bytes of 32 sources at one place are a column of 256
// bits as they stand. Each block first writes the weights' bits to its shared memory. Then each of
// its warps takes 64 bytes of every source at a time, holds them in registers, and makes those
// bytes of every target, 16 targets at once. The lowest bit of a count is a bit of a target.
//
// Memory bounds the speed up to some 48 sources and targets, and the tensor cores beyond that.
#include <ptx/ampere.cuh>
#include <ptx/bytes.cuh>
#include <ptx/shared_memory.cuh>
#include "chunk.cuh"
#include "erasure/shard.cuh"
#include "erasure/slices.cuh"
#include "shared/gf2m.h"
#include "threads.cuh"

namespace erasure {

// One product has so many sources and targets. A warp has eight products side by side, and column
// r of product j is byte 8 r + j of its 64.
constexpr int STEP = 32, GROUP = 16, PRODUCTS = 8;
using Bytes = Chunk<4>;
// A lane's share of one bit of a group's targets, in one step, as `add_tile_product` takes it.
using Lines = Chunk<4>;

struct BitMatrix {
  // The sources are padded to whole steps, and the targets and addends to whole groups, by shards
  // without data. The weights have a row for each target, and are padded with zeros.
  const Shard *sources, *targets, *addends;
  const u32* weights;
  i64 steps, groups;
};

// Writes the lines in the order of group, bit, step and lane.
FW_INLINE void spread_weights(Lines* lines, const BitMatrix& job) {
  const int steps = job.steps, words_in_a_row = steps * STEP / 4;
  for (int i = threadIdx.x; i < job.groups * GROUP * words_in_a_row; i += blockDim.x) {
    // These are four weights times each power of x, and then each bit of all those products.
    Slices bits = {{job.weights[i]}};
    FW_UNROLL
    for (int j = 1; j < 8; j++)
      bits.word[j] = gf2m::Modulus{POLYNOMIAL, 8}.times_x(bits.word[j - 1]);
    bits.transpose();
    const int target = i / words_in_a_row, word = i % words_in_a_row;
    Lines* first =
        lines + (target / GROUP * 8 * steps + word / 8) * WARP + target % 8 * 4 + word % 4;
    FW_UNROLL
    for (int bit = 0; bit < 8; bit++)
      first[bit * steps * WARP].word[word / 4 % 2 * 2 + target / 8 % 2] = bits.word[bit];
  }
}

// Loads eight bytes at any address without a branch, so that all of a lane's loads are under way
// together. Only the first `count` are meant, and no word without one of those is touched.
FW_INLINE Chunk<2> load_eight(const u8* from, int count) {
  const int before = u64(from) % 4, end = count > 0 ? before + count : 0;
  const u32* const aligned = reinterpret_cast<const u32*>(from - before);
  u32 words[3];
  FW_UNROLL
  for (int i = 0; i < 3; i++) words[i] = 4 * i < end ? aligned[i] : 0;
  return {{__funnelshift_r(words[0], words[1], 8 * before),
           __funnelshift_r(words[1], words[2], 8 * before)}};
}

// Loads eight bytes of four sources, and gives word `half` of each product's column.
FW_INLINE void load_columns(u32 (&columns)[PRODUCTS][2], int half, const Shard* sources,
                            Place place, int count) {
  Chunk<2> rows[4];
  FW_UNROLL
  for (int i = 0; i < 4; i++) {
    const Shard source = sources[i];
    rows[i] = load_eight(source.stripe(place.stripe) + place.at, source.data ? count : 0);
  }
  FW_UNROLL
  for (int pair = 0; pair < PRODUCTS / 2; pair++) {
    const u32 picks = pair % 2 ? 0x7362 : 0x5140;
    const u32 upper = select_bytes(rows[0].word[pair / 2], rows[1].word[pair / 2], picks);
    const u32 lower = select_bytes(rows[2].word[pair / 2], rows[3].word[pair / 2], picks);
    columns[2 * pair][half] = select_bytes(upper, lower, 0x5410);
    columns[2 * pair + 1][half] = select_bytes(upper, lower, 0x7632);
  }
}

// Returns the lowest bits of four counts, one in each byte. The multiplier is otherwise idle.
FW_INLINE u32 lowest_bits(u32 a, u32 b, u32 c, u32 d) {
  return select_bytes(a + b * 0x10000, c + d * 0x10000, 0x6420) & gf2m::EACH_BYTE;
}

template <int MOST_STEPS, int THREADS, int BLOCKS>
__global__ void __launch_bounds__(THREADS, BLOCKS) multiply_bits(BitMatrix job, Shape shape) {
  const int steps = job.steps, row = lane() / 4, quarter = lane() % 4;
  Shard* const sources = reinterpret_cast<Shard*>(dynamic_shared());
  Lines* const lines = reinterpret_cast<Lines*>(sources + steps * STEP);
  for (int i = threadIdx.x; i < steps * STEP; i += blockDim.x) sources[i] = job.sources[i];
  spread_weights(lines, job);
  __syncthreads();

  // A warp's 64 bytes are four pieces, which may lie in different stripes.
  const i64 pieces = shape.stripes * divide_up(shape.length, Bytes::BYTES);
  for (i64 first = grid_thread() / WARP * 4; first < pieces; first += grid_warps() * 4) {
    Place place = shape.place_of(first + row / 2, Bytes::BYTES);
    place.at += row % 2 * 8;
    const int count = smaller<i64>(shape.length - place.at, 8);
    u32 columns[MOST_STEPS][PRODUCTS][2];
    FW_UNROLL
    for (int step = 0; step < MOST_STEPS; step++)
      if (step == 0 || step < steps) {
        FW_UNROLL
        for (int half = 0; half < 2; half++)
          load_columns(columns[step], half, sources + step * STEP + half * 16 + quarter * 4, place,
                       count);
      }

    place = shape.place_of(first + quarter, Bytes::BYTES);
    const Lines* next = lines + lane();
    FW_NO_UNROLL
    for (int group = 0; group < int(job.groups); group++) {
      Bytes sums[2] = {};  // They belong to the group's targets `row` and `row + 8`.
      _Pragma("unroll 2") for (u32 bit = 1; bit < 256; bit *= 2, next += steps * WARP) {
        u32 counts[PRODUCTS][4] = {};
        FW_UNROLL
        for (int step = 0; step < MOST_STEPS; step++)
          if (step == 0 || step < steps) {
            const Lines own = next[step * WARP];
            FW_UNROLL
            for (int j = 0; j < PRODUCTS; j++)
              add_tile_product<false>(counts[j], own.word, columns[step][j]);
          }
        FW_UNROLL
        for (int w = 0; w < 8; w++) {
          const auto* four = counts + w % 2 * 4;
          const int i = w / 2;
          sums[w / 4].word[w % 4] +=
              bit * lowest_bits(four[0][i], four[1][i], four[2][i], four[3][i]);
        }
      }
      FW_UNROLL
      for (int half = 0; half < 2; half++) {
        const int index = group * GROUP + half * 8 + row;
        const Shard target = job.targets[index];
        if (!target.data) break;
        if (job.addends)
          sums[half] = sums[half] ^
                       Bytes::load(job.addends[index].stripe(place.stripe), shape.length, place.at);
        sums[half].store(target.stripe(place.stripe), shape.length, place.at);
      }
    }
  }
}

}  // namespace erasure
