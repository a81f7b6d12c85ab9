// Multiplies slabs with mma.sync, on sm_80 and later. The operands come from spread.cu.
//
// A thread block makes one tile. All its threads copy slabs into a ring in shared memory, and each
// warp multiplies 16 rows. Every warp reads all of B, so shared memory bounds the speed.
#include <ptx/ampere.cuh>
#include <ptx/shared_memory.cuh>
#include "linalg/product/terms.cuh"

namespace product {

constexpr int THREADS = 8 * WARP, STAGES = 6;

template <class Field>
class Ring {
 public:
  FW_INLINE Ring(const Job& job, const Plan<Field>& plan, const Tile& tile)
      : job_(job),
        plan_(plan),
        a_(job.a_slabs(tile, plan.terms)),
        b_(job.b_slabs(tile, plan.terms)) {
    for (int stage = 0; stage < STAGES - 1; stage++) fill(stage);
  }

  // Returns the next slab of A, which that of B follows. The one before it is given up.
  FW_INLINE const u8* next() {
    wait_for_copies<STAGES - 2>();
    __syncthreads();
    fill(stage_);
    stage_ = stage_ == STAGES - 1 ? 0 : stage_ + 1;
    return slabs(stage_);
  }

 private:
  static FW_INLINE u8* slabs(int stage) { return dynamic_shared() + stage * (A_SLAB + B_SLAB); }

  FW_INLINE void fill(int stage) {
    if (product_ < plan_.products) {
      copy<A_SLAB>(slabs(stage), a_, plan_.product[product_].a_term);
      copy<B_SLAB>(slabs(stage) + A_SLAB, b_, plan_.product[product_].b_term);
      if (++step_ == job_.steps) step_ = 0, product_++;
    }
    commit_copies();
  }

  template <int SLAB>
  FW_INLINE void copy(u8* to, const u8* first, int term) const {
    const u8* from = first + (term * job_.term_steps() + step_) * SLAB;
    FW_UNROLL
    for (int i = 0; i < SLAB / (16 * THREADS); i++) {
      const int at = 16 * (i * THREADS + threadIdx.x);
      start_copy(to + at, from + at);
    }
  }

  const Job& job_;
  const Plan<Field>& plan_;
  const u8 *const a_, *const b_;
  int stage_ = STAGES - 1, product_ = 0, step_ = 0;
};

template <class Field>
__global__ void __launch_bounds__(THREADS, 1)
    mma(const __grid_constant__ Job job, const __grid_constant__ Plan<Field> plan, Field field) {
  Ring<Field> ring(job, plan, job.tile(blockIdx.x));
  Counts counts = {};
  Terms<Field> sums = {};
  FW_NO_UNROLL
  for (int product = 0; product < plan.products; product++) {
    FW_NO_UNROLL
    for (int step = 0; step < job.steps; step++) {
      const u8* slabs = ring.next();
      const u8* own_rows = slabs + slab_offset(threadIdx.x / WARP * 16, 0);
      add_warp_product<Terms<Field>::OF_BYTES>(counts, own_rows, slabs + A_SLAB);
    }
    sums.add(field, counts, plan.product[product].weight, job, blockIdx.x);
  }
  sums.store(field, counts, job, job.tile(blockIdx.x));
}

}  // namespace product
