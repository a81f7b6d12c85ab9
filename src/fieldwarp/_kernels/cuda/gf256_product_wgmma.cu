// The GF(2^8) product on Hopper's one-bit tensor cores: the low bit of a count of common ones is a
// GF(2) dot product. The operands come from gf256_spread.cu.
//
// A thread block makes tiles of 128 x 256. One thread streams their slabs through a ring in shared
// memory, and two warpgroups multiply 64 rows each. The tensor cores bound the speed at 27 bit
// products an element, and the second-level cache, which feeds them, is close behind.
#include <ptx/hopper.cuh>
#include <ptx/shared_memory.cuh>
#include "chunk.cuh"
#include "gf256_bit_planes.cuh"
#include "threads.cuh"

namespace gf256 {

constexpr int WARPGROUP = 4 * WARP, MULTIPLYING_THREADS = 2 * WARPGROUP;
constexpr int A_SLAB = TILE_ROWS * LINE_BYTES, B_SLAB = TILE_COLUMNS * LINE_BYTES, RING_STEPS = 16;

// The counts are not cleared between terms, so entry t is w_t + w_(t + 1).
struct Weights {
  u8 of_term[TERMS];
};

// Tiles are numbered down bands of this many, so that those in work together share their operands.
constexpr int BAND = 16;

struct Tile {
  i64 row, column;

  FW_INLINE Tile(u32 number, const Window& c) {
    const u32 per_band = BAND * divide_up(c.columns, TILE_COLUMNS), top = number / per_band * BAND;
    const u32 height = smaller<i64>(BAND, divide_up(c.rows, TILE_ROWS) - top);
    row = top + number % per_band % height;
    column = number % per_band / height;
  }
};

// A stage of the ring holds STEPS slabs of A, then as many of B.
template <int STEPS>
struct Ring {
  static constexpr int STAGES = RING_STEPS / STEPS, STAGE_BYTES = STEPS * (A_SLAB + B_SLAB);
  PhaseBarrier filled[STAGES], emptied[STAGES];

  static FW_INLINE u8* a(u32 turn) { return dynamic_shared() + turn % STAGES * STAGE_BYTES; }
  static FW_INLINE u8* b(u32 turn) { return a(turn) + STEPS * A_SLAB; }

  FW_INLINE void fill(u32 turn, const u8* a_slabs, const u8* b_slabs) {
    PhaseBarrier& barrier = filled[turn % STAGES];
    emptied[turn % STAGES].wait(~(turn / STAGES) & 1);
    barrier.arrive_expecting(STAGE_BYTES);
    bulk_copy(a(turn), a_slabs, STEPS * A_SLAB, barrier);
    bulk_copy(b(turn), b_slabs, STEPS * B_SLAB, barrier);
  }

  FW_INLINE void release(u32 turn) {
    if (lane() == 0) emptied[turn % STAGES].arrive();
  }

  // Adds the products of the next `stages` stages, and keeps the tensor cores busy between them.
  FW_INLINE void multiply(BitCounts& counts, u32& turn, int stages) {
    const int own_rows = threadIdx.x / WARPGROUP * A_SLAB / 2;
    FW_NO_UNROLL
    for (int stage = 0; stage < stages; stage++, turn++) {
      filled[turn % STAGES].wait(turn / STAGES & 1);
      counts.begin();
      FW_UNROLL
      for (int step = 0; step < STEPS; step++)
        counts.add_product(a(turn) + step * A_SLAB + own_rows, b(turn) + step * B_SLAB);
      counts.commit();
      if (stage > 0) release(turn - 1);
    }
    counts.finish();
    release(turn - 1);
  }
};

// A thread's part of a tile, as bit planes: two rows, 8 apart, of twice 32 columns.
struct Sums {
  Chunk<8> part[4];

  FW_INLINE void add(const BitCounts& counts, u32 weight) {
    u32 parities[4] = {};
    FW_UNROLL
    for (int r = 0; r < 128; r++) {
      u32& bits = parities[(r & 2) + r / 64];
      bits = __funnelshift_r(bits, counts.count[r], 1);
    }
    FW_UNROLL
    for (int i = 0; i < 32; i++)
      part[i / 8].word[i % 8] ^= parities[i / 8] & -(weight >> i % 8 & 1);
  }

  FW_INLINE void store(const Window& c, const Tile& tile, bool accumulate) {
    FW_UNROLL
    for (int i = 0; i < 4; i++) {
      const i64 row = tile.row * TILE_ROWS + threadIdx.x / WARP * 16 + lane() / 4 + i / 2 * 8;
      const i64 column = tile.column * TILE_COLUMNS + lane() % 4 * 64 + i % 2 * 32;
      if (row >= c.rows || column >= c.columns) continue;
      transpose_bits(part[i].word);
      if (accumulate) part[i] = part[i] ^ Chunk<8>::load(c.row(row), c.columns, column);
      part[i].store(c.row(row), c.columns, column);
    }
  }
};

// Each term takes `stages` stages of STEPS steps.
template <int STEPS>
__global__ void __launch_bounds__(MULTIPLYING_THREADS + WARPGROUP, 1)
    wgmma_product(Window c, const u8* a_bits, const u8* b_bits, i64 stages, i64 accumulate,
                  const __grid_constant__ Weights weights) {
  __shared__ Ring<STEPS> ring;
  if (threadIdx.x < ring.STAGES) {
    ring.filled[threadIdx.x].initialise(1);
    ring.emptied[threadIdx.x].initialise(MULTIPLYING_THREADS / WARP);
  }
  __syncthreads();

  const u32 tiles = divide_up(c.rows, TILE_ROWS) * divide_up(c.columns, TILE_COLUMNS);
  u32 turn = 0;
  if (threadIdx.x >= MULTIPLYING_THREADS) {
    release_registers<40>();
    if (threadIdx.x > MULTIPLYING_THREADS) return;
    const int per_tile = TERMS * stages;
    for (u32 number = blockIdx.x; number < tiles; number += gridDim.x) {
      const Tile tile(number, c);
      FW_NO_UNROLL
      for (int i = 0; i < per_tile; i++)
        ring.fill(turn++, a_bits + (tile.row * per_tile + i) * STEPS * A_SLAB,
                  b_bits + (tile.column * per_tile + i) * STEPS * B_SLAB);
    }
  } else {
    claim_registers<232>();
    for (u32 number = blockIdx.x; number < tiles; number += gridDim.x) {
      BitCounts counts = {};
      Sums sums = {};
      FW_NO_UNROLL
      for (int t = 0; t < TERMS; t++) {
        ring.multiply(counts, turn, stages);
        sums.add(counts, weights.of_term[t]);
      }
      sums.store(c, Tile(number, c), accumulate);
    }
  }
}

}  // namespace gf256
