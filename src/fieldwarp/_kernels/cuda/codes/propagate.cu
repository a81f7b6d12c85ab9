// Min-sum belief propagation, with a block for each shot and a thread for each check.
//
// The block's room holds a belief for each column, and then the checks' states. If the room is too
// large for shared memory, that still takes as many of the beliefs as it can. A warp's checks have
// about the same degree, and their columns and states are interleaved. A shot that converges gets
// its answer. Any other gets a zero answer, and leaves its beliefs for sort.cu.
//
// The speed is bound by the integer pipe, at some 25 instructions for each one of H, and nearly as
// much by the bank conflicts of the beliefs.
#include "codes/shots.cuh"

namespace decoding {

template <bool IS_SHARED>
struct Beliefs {
  int *near, *far, near_columns;

  // Each branch has its own call, so that the compiler knows the address space.
  template <class Use>
  FW_INLINE int at(int column, const Use& use) const {
    return IS_SHARED || column < near_columns ? use(near[column]) : use(far[column]);
  }

  FW_INLINE int operator[](int column) const {
    return at(column, [](int& belief) { return belief; });
  }
};

template <class Index, bool IS_SHARED>
__global__ void __launch_bounds__(1024, 1)
    propagate(const __grid_constant__ Model model, const __grid_constant__ Shots shots) {
  using Node = CheckNode<int, Index, WARP>;
  const int rows = model.rows, columns = model.columns;
  int* const room = shots.room<int, IS_SHARED>(model);
  int* const states = room + columns;
  const Beliefs<IS_SHARED> beliefs = {shots.room<int, true>(model), room, int(shots.near_columns)};

  for (int i = threadIdx.x; i < rows; i += blockDim.x) {
    const Check check = model.checks[i];
    const Node node(model, check, states);
    node[SYNDROME] = -bit_at(shots.syndrome(), check.row);
    node[LEAST] = node[SECOND] = 0;
  }
  bool is_violated;
  for (int iteration = 0;; iteration++) {
    for (int j = threadIdx.x; j < columns; j += blockDim.x)
      beliefs.at(j, [prior = model.priors[j]](int& belief) { return belief = prior; });
    __syncthreads();
    for (int i = threadIdx.x; iteration && i < rows; i += blockDim.x)
      Node(model, model.checks[i], states).speak([&](int column, int message) {
        beliefs.at(column, [=](int& belief) { return atomicAdd(&belief, message); });
      });
    __syncthreads();
    const int scaling = model.scaling_in(iteration + 1);
    int violated = 0;
    for (int i = threadIdx.x; i < rows; i += blockDim.x)
      violated |= Node(model, model.checks[i], states).listen(beliefs, scaling, model.limit);
    is_violated = __syncthreads_or(violated < 0);
    if (!is_violated || iteration == model.iterations) break;
  }

  for (int j = threadIdx.x; j - lane() < columns; j += blockDim.x) {
    const u32 errors = __ballot_sync(ALL_LANES, j < columns && beliefs[j] < 0);
    if (!lane()) shots.answer()[j / WARP] = is_violated ? 0 : errors;
    if (is_violated && j < columns) shots.entries()[j] = sorted_entry(beliefs[j], j);
  }
  if (!threadIdx.x) shots.status(model) = is_violated ? UNSOLVED : SOLVED;
}

}  // namespace decoding
