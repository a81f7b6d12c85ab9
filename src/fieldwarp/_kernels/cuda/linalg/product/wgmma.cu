// Multiplies slabs with wgmma, on Hopper. The operands come from spread.cu.
//
// A thread block makes one tile after another. One thread streams their slabs through a ring in
// shared memory, and two warpgroups multiply 64 rows each. The tensor cores bound the speed, and
// the second-level cache, which feeds them, is close behind. So where the tiles of a pair of blocks
// lie one above the other, the two share the fetching of B, and their rings turn in step.
#include <ptx/hopper.cuh>
#include <ptx/shared_memory.cuh>
#include "linalg/product/terms.cuh"

namespace product {

constexpr int WARPGROUP = 4 * WARP, MULTIPLYING_THREADS = 2 * WARPGROUP, RING_STEPS = 16;

// A stage of the ring holds STEPS slabs of A, then as many of B.
template <int STEPS>
struct Ring {
  static constexpr int STAGES = RING_STEPS / STEPS, STAGE_BYTES = STEPS * (A_SLAB + B_SLAB);
  PhaseBarrier filled[STAGES], emptied[STAGES];

  static FW_INLINE u8* a(u32 turn) { return dynamic_shared() + turn % STAGES * STAGE_BYTES; }
  static FW_INLINE u8* b(u32 turn) { return a(turn) + STEPS * A_SLAB; }

  FW_INLINE void fill(const Job& job, u32 turn, const u8* a_slabs, const u8* b_slabs, bool paired) {
    PhaseBarrier& barrier = filled[turn % STAGES];
    emptied[turn % STAGES].wait(~(turn / STAGES) & 1);
    barrier.arrive_expecting(STEPS * (job.a_slab + job.b_slab));
    bulk_copy(a(turn), a_slabs, STEPS * job.a_slab, barrier);
    if (paired)
      paired_bulk_copy(b(turn), b_slabs, STEPS * job.b_slab, barrier);
    else
      bulk_copy(b(turn), b_slabs, STEPS * job.b_slab, barrier);
  }

  FW_INLINE void release(u32 turn, bool paired) {
    if (lane() <= paired) emptied[turn % STAGES].arrive_in((blockIdx.x + lane()) % 2);
  }

  // Adds the products of the next `stages` stages, and keeps the tensor cores busy between them.
  template <bool OF_BYTES>
  FW_INLINE void multiply(const Job& job, Counts& counts, u32& turn, int stages, bool paired) {
    const int own_rows = from_lane(threadIdx.x / WARPGROUP, 0) * A_SLAB / 2;
    WarpgroupProducts<OF_BYTES> products{counts};
    FW_NO_UNROLL
    for (int stage = 0; stage < stages; stage++, turn++) {
      filled[turn % STAGES].wait(turn / STAGES & 1);
      products.begin();
      FW_UNROLL
      for (int step = 0; step < STEPS; step++)
        products.add(a(turn) + step * job.a_slab + own_rows, b(turn) + step * job.b_slab);
      products.commit();
      if (stage > 0) release(turn - 1, paired);
    }
    products.finish();
    release(turn - 1, paired);
  }
};

// Returns the tile that a block takes in a wave. The pairs go to and fro, so those that get the
// last tiles of one wave, which may be nearly empty, get the first of the next.
FW_INLINE u32 own_tile(u32 wave) {
  return wave * gridDim.x + (wave % 2 ? (gridDim.x - 1 - blockIdx.x) ^ 1 : blockIdx.x);
}

// The steps of a term are a multiple of STEPS, and the blocks are even in number.
template <class Field, int STEPS>
__global__ void FW_IN_PAIRS __launch_bounds__(MULTIPLYING_THREADS + WARPGROUP, 1)
    wgmma(const __grid_constant__ Job job, const __grid_constant__ Plan<Field> plan, Field field) {
  __shared__ Ring<STEPS> ring;
  const bool paired = job.down % 2 == 0;
  if (threadIdx.x < ring.STAGES) {
    ring.filled[threadIdx.x].initialise(1);
    ring.emptied[threadIdx.x].initialise(MULTIPLYING_THREADS / WARP << paired);
  }
  synchronize_pair();

  const u32 tiles = job.tiles, stages = u32(job.steps) / STEPS;
  u32 turn = 0;
  if (threadIdx.x >= MULTIPLYING_THREADS) {
    release_registers<40>();
    for (u32 wave = 0; own_tile(wave) < tiles && threadIdx.x == MULTIPLYING_THREADS; wave++) {
      const Tile tile = job.tile(own_tile(wave));
      const u8 *a_slabs = job.a_slabs(tile, plan.terms), *b_slabs = job.b_slabs(tile, plan.terms);
      FW_NO_UNROLL
      for (int product = 0; product < plan.products; product++) {
        const u8* a = a_slabs + plan.product[product].a_term * job.term_steps() * job.a_slab;
        const u8* b = b_slabs + plan.product[product].b_term * job.term_steps() * job.b_slab;
        FW_NO_UNROLL
        for (u32 stage = 0; stage < stages; stage++) {
          ring.fill(job, turn++, a, b, paired);
          a += STEPS * job.a_slab, b += STEPS * job.b_slab;
        }
      }
    }
  } else {
    claim_registers<232>();
    for (u32 wave = 0; own_tile(wave) < tiles; wave++) {
      make_tile<Patches<PATCHES>>(job, plan, field, own_tile(wave), [&](Counts& counts) {
        ring.template multiply<Terms<Field>::OF_BYTES>(job, counts, turn, stages, paired);
      });
    }
  }
  synchronize_pair();  // The other block may still signal this one's barriers.
}

}  // namespace product
