// Many weighted sums of shards over GF(2^8), as one product of bits on the tensor cores.
//
// A weight is an 8 x 8 matrix of bits, and the bytes of 32 sources at one place are a column of 256
// bits as they stand. Each block first writes the weights' bits to its shared memory. Then each of
// its warps takes one or two spans of 64 bytes of every source, holds them in registers, and makes
// those spans of eight targets after another. The lowest bit of a count is a bit of a target.
//
// The instructions bound the speed. Gathering those bits takes as long as one step of 32 sources.
#include <ptx/ampere.cuh>
#include <ptx/bytes.cuh>
#include <ptx/shared_memory.cuh>
#include "chunk.cuh"
#include "erasure/shard.cuh"
#include "erasure/slices.cuh"
#include "shared/gf2m.h"
#include "threads.cuh"

namespace erasure {

// One product has a step of sources, and two bits of a group of targets. A warp has eight products
// side by side, and column r of product j is byte 8 r + j of its span.
constexpr int STEP = 32, GROUP = 8, PAIRS_OF_BITS = 4, PRODUCTS = 8, SPAN = 64;
constexpr int THREADS = FW_BLOCKS(16, 12) * WARP;
using Bytes = Chunk<4>;
// A lane's share of the left operand, as `add_tile_product` takes it.
using Lines = Chunk<4>;

struct BitMatrix {
  // The sources are padded to whole steps with any of them, and the targets to whole groups with
  // shards that have no data. The weights have a row for each target, and are padded with zeros.
  const Shard *sources, *targets, *addends;
  const u32* weights;
  i64 groups;
};

// Writes the lines in the order of group, pair of bits, step and lane.
template <int STEPS>
FW_INLINE void spread_weights(Lines* lines, const BitMatrix& job) {
  constexpr int WORDS_IN_A_ROW = STEPS * STEP / 4;
  for (int i = threadIdx.x; i < job.groups * GROUP * WORDS_IN_A_ROW; i += blockDim.x) {
    // These are four weights times each power of x, and then each bit of all those products.
    Slices bits = {{job.weights[i]}};
    FW_UNROLL
    for (int j = 1; j < 8; j++)
      bits.word[j] = gf2m::Modulus{POLYNOMIAL, 8}.times_x(bits.word[j - 1]);
    bits.transpose();
    const int target = i / WORDS_IN_A_ROW, word = i % WORDS_IN_A_ROW;
    Lines* const first = lines + (target / GROUP * PAIRS_OF_BITS * STEPS + word / 8) * WARP +
                         target % GROUP * 4 + word % 4;
    FW_UNROLL
    for (int bit = 0; bit < 8; bit++)
      first[bit / 2 * STEPS * WARP].word[word / 4 % 2 * 2 + bit % 2] = bits.word[bit];
  }
}

// Loads eight bytes at any address without a branch, so that all of a lane's loads are under way
// together. Only the first `count` are meant, one at least, and no word without them is touched.
FW_INLINE Chunk<2> load_eight(const u8* from, int count) {
  const int before = u64(from) % 4;
  const u32* const aligned = reinterpret_cast<const u32*>(from - before);
  u32 words[3] = {__ldg(aligned)};
  FW_UNROLL
  for (int i = 1; i < 3; i++)
    if (before > 4 * i - count) words[i] = __ldg(aligned + i);
  return {{__funnelshift_r(words[0], words[1], 8 * before),
           __funnelshift_r(words[1], words[2], 8 * before)}};
}

// Loads eight bytes of four sources, and gives word `half` of each product's column.
FW_INLINE void load_columns(u32 (&columns)[PRODUCTS][2], int half, const Shard* sources,
                            Place place, int count) {
  Chunk<2> rows[4];
  FW_UNROLL
  for (int i = 0; i < 4; i++)
    rows[i] = load_eight(sources[i].stripe(place.stripe) + place.at, count);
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

// Returns a lane's 16 bytes of its target in the group whose lines these are.
template <int STEPS>
FW_INLINE Bytes multiply_group(const Lines* lines, const u32 (&columns)[STEPS][PRODUCTS][2]) {
  Bytes sum = {};
#pragma unroll(STEPS > 2 ? 1 : PAIRS_OF_BITS / STEPS)
  for (u32 pair = 0, bit = 1; pair < PAIRS_OF_BITS; pair++, bit *= 4) {
    u32 counts[PRODUCTS][4] = {};
    FW_UNROLL
    for (int step = 0; step < STEPS; step++) {
      const Lines own = lines[(pair * STEPS + step) * WARP + lane()];
      FW_UNROLL
      for (int j = 0; j < PRODUCTS; j++)
        add_tile_product<false>(counts[j], own.word, columns[step][j]);
    }
    FW_UNROLL
    for (int w = 0; w < 8; w++) {
      const auto* four = counts + w % 2 * 4;
      const int i = w / 2;
      sum.word[w % 4] +=
          lowest_bits(four[0][i], four[1][i], four[2][i], four[3][i]) * (bit << w / 4);
    }
  }
  return sum;
}

// A warp's spans of one target, on their way to an address that is not aligned.
template <int SPANS>
struct Staged {
  Bytes pieces[SPANS * SPAN / Bytes::BYTES];
  u8* to;
};

// Stores a group's spans so that one instruction covers all the whole words of a target, and one
// the bytes at the ends of all. The cache takes about as long for a few bytes as for a whole line.
template <int SPANS>
FW_INLINE void store_staged(const Staged<SPANS>* group) {
  constexpr int WORDS = SPANS * SPAN / 4;
  FW_UNROLL
  for (int i = 0; i < GROUP * WORDS; i += WARP) {
    const Staged<SPANS>& staged = group[i / WORDS + lane() / WORDS];
    const u32* const words = reinterpret_cast<const u32*>(&staged);
    const int head = -u64(staged.to) % 4, w = lane() % WORDS;
    const u32 word = __funnelshift_r(words[w], words[w + 1], 8 * head);
    if (staged.to && (w < WORDS - 1 || !head)) reinterpret_cast<u32*>(staged.to + head)[w] = word;
  }
  const Staged<SPANS>& staged = group[lane() / 4];
  const int head = -u64(staged.to) % 4, edge = lane() % 4;
  const int byte = edge < head ? edge : edge + 4 * (WORDS - 1);
  if (head) staged.to[byte] = reinterpret_cast<const u8*>(&staged)[byte];
}

template <int STEPS, int SPANS>
__global__ void __launch_bounds__(THREADS, 1) multiply_bits(BitMatrix job, Shape shape) {
  const int row = lane() / 4, quarter = lane() % 4;
  Shard* const sources = reinterpret_cast<Shard*>(dynamic_shared());
  Staged<SPANS>* const stage = reinterpret_cast<Staged<SPANS>*>(sources + STEPS * STEP);
  Lines* const lines = reinterpret_cast<Lines*>(stage + THREADS / WARP * GROUP);
  if (threadIdx.x < STEPS * STEP) sources[threadIdx.x] = job.sources[threadIdx.x];
  spread_weights<STEPS>(lines, job);
  __syncthreads();

  // A span is four pieces, which may lie in different stripes.
  const i64 pieces = shape.stripes * divide_up(shape.length, Bytes::BYTES);
  constexpr int TAKEN = 4 * SPANS;
  for (i64 first = grid_thread() / WARP * TAKEN; first < pieces; first += grid_warps() * TAKEN) {
    u32 columns[SPANS][STEPS][PRODUCTS][2];
    Place places[SPANS];
    FW_UNROLL
    for (int span = 0; span < SPANS; span++) {
      Place place = shape.place_of(first + 4 * span + row / 2, Bytes::BYTES);
      place.at = smaller(place.at + row % 2 * 8, shape.length - 1);
      const int count = smaller<i64>(shape.length - place.at, 8);
      FW_UNROLL
      for (int i = 0; i < 2 * STEPS; i++)
        load_columns(columns[span][i / 2], i % 2, sources + i * 16 + quarter * 4, place, count);
    }
    FW_UNROLL
    for (int span = 0; span < SPANS; span++)
      places[span] = shape.place_of(first + 4 * span + quarter, Bytes::BYTES);
    const i64 start = places[0].at - quarter * Bytes::BYTES;
    const bool is_broken = __any_sync(ALL_LANES, start < 0 || start + SPANS * SPAN > shape.length);

    FW_NO_UNROLL
    for (int group = 0; group < int(job.groups); group++) {
      const Shard target = job.targets[group * GROUP + row];
      u8* const stripe = target.data ? target.stripe(places[0].stripe) : nullptr;
      const bool is_staged = !is_broken && __any_sync(ALL_LANES, u64(stripe) % Bytes::BYTES);
      Staged<SPANS>& staged = stage[threadIdx.x / 4];
      FW_UNROLL
      for (int span = 0; span < SPANS; span++) {
        const Place place = places[span];
        Bytes sum = multiply_group(lines + group * PAIRS_OF_BITS * STEPS * WARP, columns[span]);
        if (job.addends && stripe) {
          const Shard addend = job.addends[group * GROUP + row];
          sum = sum ^ Bytes::load(addend.stripe(place.stripe), shape.length, place.at);
        }
        if (is_staged)
          staged.pieces[4 * span + quarter] = sum;
        else if (stripe)
          sum.store(span ? target.stripe(place.stripe) : stripe, shape.length, place.at);
      }
      if (is_staged) {
        if (!quarter) staged.to = stripe ? stripe + start : nullptr;
        __syncwarp();
        store_staged(stage + threadIdx.x / WARP * GROUP);
        __syncwarp();
      }
    }
  }
}

}  // namespace erasure
