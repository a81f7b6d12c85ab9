// Min-sum belief propagation, with a block for each shot and a thread for each check.
//
// The block's room holds a belief for each column, and then the checks' states. A warp's checks
// have about the same degree, and their columns and states are interleaved. A shot that converges
// gets its answer. Any other gets a zero answer, and leaves its beliefs for sort.cu.
//
// The speed is bound by the integer pipe, at some 25 instructions for each one of H, and nearly as
// much by the bank conflicts of the beliefs.
#include "codes/shots.cuh"

namespace decoding {

template <class Index, bool IS_SHARED>
__global__ void __launch_bounds__(1024, 1)
    propagate(const __grid_constant__ Model model, const __grid_constant__ Shots shots) {
  using Node = CheckNode<int, Index, WARP>;
  const int rows = model.rows, columns = model.columns;
  int* const beliefs = shots.room<int, IS_SHARED>(model);
  int* const states = beliefs + columns;

  for (int i = threadIdx.x; i < rows; i += blockDim.x) {
    const Check check = model.checks[i];
    const Node node(model, check, states);
    node[SYNDROME] = -bit_at(shots.syndrome(), check.row);
    node[LEAST] = node[SECOND] = 0;
  }
  bool is_violated;
  for (int iteration = 0;; iteration++) {
    for (int j = threadIdx.x; j < columns; j += blockDim.x) beliefs[j] = model.priors[j];
    __syncthreads();
    for (int i = threadIdx.x; iteration && i < rows; i += blockDim.x)
      Node(model, model.checks[i], states).speak([&](int column, int message) {
        atomicAdd(beliefs + column, message);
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
