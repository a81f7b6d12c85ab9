// Trials of the distance search, each in one thread block: whole ones in GF(2), and in any other
// field the weighing of tableaux that the elimination has made.
//
// A binary trial brings its own copy of the tableau to its information set, one tile at a time. The
// tile's exchanges are found on a copy of it, the panel, whose words the warps share out. Then they
// are applied to all vectors at once, through tables of the sums of four. So the tableau is passed
// over once for 32 vectors, and may lie in global memory. Look-ups in shared memory bound the
// speed.
#include <ptx/shared_memory.cuh>
#include "chunk.cuh"
#include "codes/candidates.cuh"

namespace distance {

// A table has the sum of each subset of so many exchanges.
constexpr int GROUP = 4, SUMS = 1 << GROUP, TABLES = TILE / GROUP;
// A thread handles so many words of a vector at once. The scratch is padded to whole runs.
constexpr int RUN = 4;
using Run = Chunk<RUN>;

// What a trial keeps for each run of words, beside the tableau.
struct Scratch {
  Run panel[TILE];
  // Word w of row_keys[b] is for bit b of the run's word w. It has the key of that row's column,
  // and in its lower half the row's number. It is zero in a signature.
  Run row_keys[WORD_BITS];
  u32 sums[RUN][TABLES * SUMS];
};

// An exchange adds a vector of the panel to each vector that has a one in some row.
struct Exchanges {
  int count = 0;
  // Lane e knows the vector and the row of exchange e.
  u32 vector = 0, row = 0;
  // Lane v has bit e set if exchange e is that of the panel's vector v.
  u32 own = 0;
};

class BinaryTrial {
 public:
  FW_INLINE BinaryTrial(u32* tableau, Scratch* scratch, Shape shape)
      : tableau_(tableau), scratch_(scratch), shape_(shape) {}

  FW_INLINE void reach_information_set(const u32* start, Keys keys) const {
    __shared__ u32 greatest[TILE];
    FW_NO_UNROLL
    for (int i = threadIdx.x; i < shape_.size() / RUN; i += blockDim.x)
      reinterpret_cast<Run*>(tableau_)[i] = reinterpret_cast<const Run*>(start)[i];
    for_own_runs([&](Scratch& scratch, int first) {
      Run row_keys;
      FW_UNROLL
      for (int w = 0; w < RUN; w++) {
        const u32 row = WORD_BITS * (first + w) + lane();
        row_keys.word[w] = first + w < shape_.check_words ? keys.of(shape_.vectors + row) | row : 0;
      }
      scratch.row_keys[lane()] = row_keys;
    });

    for (int tile = 0; tile < shape_.tiles(); tile++) {
      if (threadIdx.x < TILE) greatest[threadIdx.x] = 0;
      __syncthreads();
      copy_to_panel(tile);
      const Exchanges exchanges = find_exchanges(tile, keys, greatest);
      make_tables(exchanges);
      __syncthreads();
      if (exchanges.count) apply(exchanges, tile);
    }
  }

 private:
  // The warps share out the runs. This calls visit(scratch, first word) for those of the caller's.
  template <class Visit>
  FW_INLINE void for_own_runs(Visit visit) const {
    FW_NO_UNROLL
    for (int run = warp_; RUN * run < shape_.words; run += blockDim.x / WARP)
      visit(scratch_[run], RUN * run);
  }

  FW_INLINE void copy_to_panel(int tile) const {
    const u32* const own = tableau_ + tile * shape_.tile_size() + lane();
    for_own_runs([&](Scratch& scratch, int first) {
      Run words;
      FW_UNROLL
      for (int w = 0; w < RUN; w++)
        words.word[w] = first + w < shape_.words ? own[TILE * (first + w)] : 0;
      scratch.panel[lane()] = words;
    });
  }

  // Leaves in each exchanged vector of the panel what is to be added for it, after all exchanges.
  FW_INLINE Exchanges find_exchanges(int tile, Keys keys, u32* greatest) const {
    const u32 own_key = keys.of<u32>(TILE * tile + lane()), own_bit = 1u << lane();
    const int vectors = smaller(TILE, shape_.vectors - TILE * tile);
    Exchanges exchanges;
    FW_NO_UNROLL
    for (int vector = 0; vector < vectors; vector++) {
      __syncwarp();
      u32 offer = 0;
      for_own_runs([&](const Scratch& scratch, int) {
        const Run words = scratch.panel[vector], row_keys = scratch.row_keys[lane()];
        FW_UNROLL
        for (int w = 0; w < RUN; w++)
          if (words.word[w] & own_bit && row_keys.word[w] > offer) offer = row_keys.word[w];
      });
      atomicMax(&greatest[vector], offer);
      const u32 key = from_lane(own_key, vector);
      __syncthreads();
      const u32 leaving = greatest[vector];
      if (!__any_sync(ALL_LANES, leaving > (key | Keys::PLACE))) continue;

      const u32 row = leaving & Keys::PLACE, word = row / WORD_BITS, bit = row % WORD_BITS;
      Scratch& with_row = scratch_[word / RUN];
      u32& entries = with_row.panel[lane()].word[word % RUN];
      const bool has_row = lane() != vector && entries >> bit & 1;
      if (threadIdx.x == vector)
        entries ^= 1u << bit, with_row.row_keys[bit].word[word % RUN] = key | row;
      if (lane() == exchanges.count) exchanges.vector = vector, exchanges.row = row;
      if (lane() == vector) exchanges.own = 1u << exchanges.count;
      exchanges.count++;
      __syncthreads();
      for_own_runs([&](Scratch& scratch, int) {
        if (!has_row) return;
        Run sum = scratch.panel[lane()];
        const Run term = scratch.panel[vector];
        FW_UNROLL
        for (int w = 0; w < RUN; w++) sum.word[w] ^= term.word[w];
        scratch.panel[lane()] = sum;
      });
    }
    __syncwarp();
    return exchanges;
  }

  // A lane makes one sum, so a warp makes two tables at once.
  FW_INLINE void make_tables(const Exchanges& exchanges) const {
    FW_NO_UNROLL
    for (int first = 0; first < exchanges.count; first += WARP / SUMS * GROUP) {
      u32 vectors[GROUP];
      FW_UNROLL
      for (int i = 0; i < GROUP; i++)
        vectors[i] = from_lane(exchanges.vector, first + lane() / SUMS * GROUP + i);
      for_own_runs([&](Scratch& scratch, int) {
        Run sum = {};
        FW_UNROLL
        for (int i = 0; i < GROUP; i++) {
          const Run term = scratch.panel[vectors[i]];
          FW_UNROLL
          for (int w = 0; w < RUN; w++) sum.word[w] ^= term.word[w] & -(lane() >> i & 1);
        }
        FW_UNROLL
        for (int w = 0; w < RUN; w++) scratch.sums[w][first / GROUP * SUMS + lane()] = sum.word[w];
      });
    }
  }

  FW_INLINE void apply(const Exchanges& exchanges, int panel_tile) const {
    for (int tile = warp_; tile < shape_.tiles(); tile += blockDim.x / WARP) {
      u32* const own = tableau_ + tile * shape_.tile_size() + lane();
      // Bit e says whether the vector has a one in the row of exchange e.
      u32 picks = 0;
      FW_NO_UNROLL
      for (int first = 0; first < exchanges.count; first += GROUP) {
        u32 group = 0;
        FW_UNROLL
        for (int i = 0; i < GROUP; i++) {
          const u32 row = from_lane(exchanges.row, first + i);
          group = __funnelshift_r(group, own[row / WORD_BITS * TILE] >> row % WORD_BITS, 1);
        }
        picks |= group >> (WORD_BITS - GROUP - first);
      }
      picks &= ALL_LANES >> (WORD_BITS - exchanges.count);
      // A vector that was exchanged stays as it was, where the others become a unit vector.
      if (tile == panel_tile) picks ^= exchanges.own;

      FW_NO_UNROLL
      for (int first = 0; first < shape_.words; first += RUN) {
        const auto& sums = scratch_[first / RUN].sums;
        u32* const words = own + TILE * first;
        Run run;
        FW_UNROLL
        for (int w = 0; w < RUN; w++) run.word[w] = first + w < shape_.words ? words[TILE * w] : 0;
        FW_UNROLL
        for (int table = 0; table < TABLES; table += 2) {
          if (GROUP * table >= exchanges.count) break;
          const u32 low = SUMS * table + (picks >> GROUP * table) % SUMS;
          const u32 high = SUMS * (table + 1) + (picks >> GROUP * (table + 1)) % SUMS;
          FW_UNROLL
          for (int w = 0; w < RUN; w++) run.word[w] ^= sums[w][low] ^ sums[w][high];
        }
        FW_UNROLL
        for (int w = 0; w < RUN; w++)
          if (first + w < shape_.words) words[TILE * w] = run.word[w];
      }
    }
  }

  u32* const tableau_;
  Scratch* const scratch_;
  const Shape shape_;
  const int warp_ = warp_of_block();
};

// Unless ALL_SHARED, each block has a row of `tableaux`, and one of `scratch` if that has data.
template <bool ALL_SHARED>
__global__ void __launch_bounds__(1024, 1)
    binary_trials(u16* weights, i64 count, const u32* start, Shape shape, u64 seed, u64 first,
                  i64 ceiling, Window tableaux, Window scratch) {
  u32* const shared = reinterpret_cast<u32*>(dynamic_shared());
  const auto own_row = [](Window rows) { return reinterpret_cast<u32*>(rows.row(blockIdx.x)); };
  u32* const tableau = ALL_SHARED ? shared : own_row(tableaux);
  u32* const beside = ALL_SHARED ? shared + shape.size() : scratch.data ? own_row(scratch) : shared;
  const BinaryTrial trial(tableau, reinterpret_cast<Scratch*>(beside), shape);
  for (i64 i = blockIdx.x; i < count; i += gridDim.x) {
    trial.reach_information_set(start, Keys(seed, first + i));
    weigh_candidates(weights + i, tableau, shape, Bits(), ceiling);
  }
}

FW_ON_DEMAND __global__ void __launch_bounds__(256)
    weigh(u16* weights, const u32* tableaux, Shape shape, Bytes elements, i64 ceiling) {
  weigh_candidates(weights + blockIdx.x, tableaux + i64(blockIdx.x) * shape.size(), shape, elements,
                   ceiling);
}

}  // namespace distance
