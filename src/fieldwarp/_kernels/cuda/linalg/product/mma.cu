// Multiplies slabs with mma.sync, on sm_80 and later. The operands come from spread.cu.
//
// A thread block makes one tile. All its threads copy slabs into a ring in shared memory, and each
// warp multiplies 64 rows with 64 columns, which is the shape that loads the least. The tensor
// cores bound the speed, and shared memory is close behind.
#include <ptx/ampere.cuh>
#include <ptx/shared_memory.cuh>
#include "linalg/product/terms.cuh"

namespace product {

constexpr int THREADS = 8 * WARP, RING_STEPS = 8;

// A stage of the ring holds STEPS slabs of A, then as many of B.
template <class Field, int STEPS>
class Ring {
 public:
  FW_INLINE Ring(const Job& job, const Plan<Field>& plan, const Tile& tile)
      : job_(job),
        plan_(plan),
        a_(job.a_slabs(tile, plan.terms)),
        b_(job.b_slabs(tile, plan.terms)) {
    FW_NO_UNROLL
    for (int stage = 0; stage < STAGES - 1; stage++) fill(stage);
  }

  // Adds the products of the next stage. The one before it is filled anew once the tensor cores
  // have work.
  FW_INLINE void multiply(Counts& counts) {
    wait_for_copies<STAGES - 2>();
    __syncthreads();
    const int previous = stage_;
    stage_ = (stage_ + 1) % STAGES;
    const u8* own_a = a(stage_) + own_a_;
    const u8* own_b = b(stage_) + own_b_;
    FW_UNROLL
    for (int step = 0; step < STEPS; step++, own_a += job_.a_slab, own_b += job_.b_slab) {
      add_warp_product<Terms<Field>::OF_BYTES>(counts, own_a, own_b);
      if (!step) fill(previous);
    }
  }

 private:
  static constexpr u32 STAGES = RING_STEPS / STEPS;

  static FW_INLINE u8* a(int stage) { return dynamic_shared() + stage * STEPS * (A_SLAB + B_SLAB); }
  static FW_INLINE u8* b(int stage) { return a(stage) + STEPS * A_SLAB; }

  FW_INLINE void fill(int stage) {
    if (!steps_left_ && product_ < plan_.products) {
      const auto [a_term, b_term, weight] = plan_.product[product_++];
      a_at_ = a_term * job_.term_steps() * job_.a_slab;
      b_at_ = b_term * job_.term_steps() * job_.b_slab;
      steps_left_ = job_.steps;
    }
    if (steps_left_) {
      copy<A_SLAB>(a(stage), a_, a_at_, job_.a_slab);
      copy<B_SLAB>(b(stage), b_, b_at_, job_.b_slab);
      steps_left_ -= STEPS;
    }
    commit_copies();
  }

  template <int MOST>
  static FW_INLINE void copy(u8* to, const u8* first, u32& at, u32 slab) {
    const u32 own = 16 * threadIdx.x;
    const u8* const from = first + at + own;
    FW_UNROLL
    for (u32 i = 0; i < STEPS * MOST; i += 16 * THREADS)
      if (own + i < STEPS * slab) start_copy(to + own + i, from + i);
    at += STEPS * slab;
  }

  const Job& job_;
  const Plan<Field>& plan_;
  const u8 *const a_, *const b_;
  const u32 own_a_ = slab_offset(Patches<1>::first_row(), 0);
  const u32 own_b_ = slab_offset(Patches<1>::first_column(), 0);
  // The next slabs lie so far on. The workspace holds them, so 32 bits do.
  u32 a_at_ = 0, b_at_ = 0, steps_left_ = 0, stage_ = STAGES - 1;
  int product_ = 0;
};

// The steps of a term are a multiple of STEPS.
template <class Field, int STEPS>
__global__ void __launch_bounds__(THREADS, 1)
    mma(const __grid_constant__ Job job, const __grid_constant__ Plan<Field> plan, Field field) {
  Ring<Field, STEPS> ring(job, plan, job.tile(blockIdx.x));
  make_tile<Patches<1>>(job, plan, field, blockIdx.x, [&](Counts& counts) {
    FW_NO_UNROLL
    for (u32 step = 0; step < u32(job.steps); step += STEPS) ring.multiply(counts);
  });
}

}  // namespace product
