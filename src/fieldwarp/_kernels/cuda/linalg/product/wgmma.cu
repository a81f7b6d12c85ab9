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

  FW_INLINE void fill(u32 turn, const u8* a_slabs, const u8* b_slabs, bool paired) {
    PhaseBarrier& barrier = filled[turn % STAGES];
    emptied[turn % STAGES].wait(~(turn / STAGES) & 1);
    barrier.arrive_expecting(STAGE_BYTES);
    bulk_copy(a(turn), a_slabs, STEPS * A_SLAB, barrier);
    if (paired)
      paired_bulk_copy(b(turn), b_slabs, STEPS * B_SLAB, barrier);
    else
      bulk_copy(b(turn), b_slabs, STEPS * B_SLAB, barrier);
  }

  FW_INLINE void release(u32 turn, bool paired) {
    if (lane() <= paired) emptied[turn % STAGES].arrive_in((blockIdx.x + lane()) % 2);
  }

  // Adds the products of the next `stages` stages, and keeps the tensor cores busy between them.
  template <bool OF_BYTES>
  FW_INLINE void multiply(Counts& counts, u32& turn, int stages, bool paired) {
    const int own_rows = threadIdx.x / WARPGROUP * A_SLAB / 2;
    WarpgroupProducts<OF_BYTES> products{counts};
    FW_NO_UNROLL
    for (int stage = 0; stage < stages; stage++, turn++) {
      filled[turn % STAGES].wait(turn / STAGES & 1);
      products.begin();
      FW_UNROLL
      for (int step = 0; step < STEPS; step++)
        products.add(a(turn) + step * A_SLAB + own_rows, b(turn) + step * B_SLAB);
      products.commit();
      if (stage > 0) release(turn - 1, paired);
    }
    products.finish();
    release(turn - 1, paired);
  }
};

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
    for (u32 number = blockIdx.x; number < tiles && threadIdx.x == MULTIPLYING_THREADS;
         number += gridDim.x) {
      const Tile tile = job.tile(number);
      const u8 *a_slabs = job.a_slabs(tile, plan.terms), *b_slabs = job.b_slabs(tile, plan.terms);
      FW_NO_UNROLL
      for (int product = 0; product < plan.products; product++) {
        const u8* a = a_slabs + plan.product[product].a_term * job.term_steps() * A_SLAB;
        const u8* b = b_slabs + plan.product[product].b_term * job.term_steps() * B_SLAB;
        FW_NO_UNROLL
        for (u32 stage = 0; stage < stages; stage++, a += STEPS * A_SLAB, b += STEPS * B_SLAB)
          ring.fill(turn++, a, b, paired);
      }
    }
  } else {
    claim_registers<232>();
    for (u32 number = blockIdx.x; number < tiles; number += gridDim.x) {
      Counts counts = {};
      Terms<Field> sums = {};
      FW_NO_UNROLL
      for (int product = 0; product < plan.products; product++) {
        ring.template multiply<Terms<Field>::OF_BYTES>(counts, turn, stages, paired);
        sums.add(field, counts, plan.product[product].weight, job, number);
      }
      sums.store(field, counts, job, job.tile(number));
    }
  }
  synchronize_pair();  // The other block may still signal this one's barriers.
}

}  // namespace product
