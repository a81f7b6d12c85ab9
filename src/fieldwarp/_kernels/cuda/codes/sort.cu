// Sorts the columns of each unsolved shot by belief, with a block for each shot.
//
// It is a stable radix sort of four passes, between the shot's entries and its room in global
// memory. Each warp has a run of the entries, and its own count of each digit in shared memory.
// The speed is bound by the scattered writes to the L2 cache.
#include "codes/shots.cuh"

namespace decoding {

constexpr int DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS;

// Turns each warp's count of each digit into the place of the first such entry.
FW_INLINE void counts_to_places(int* counts, int warps) {
  __shared__ int starts[DIGITS];
  for (int digit = threadIdx.x; digit < DIGITS; digit += blockDim.x) {
    int total = 0;
    for (int warp = 0; warp < warps; warp++) total += counts[warp * DIGITS + digit];
    starts[digit] = total;
  }
  __syncthreads();
  if (threadIdx.x < WARP) {
    int before = 0;
    for (int digit = lane(); digit < DIGITS; digit += WARP) {
      int sum = starts[digit];
      for (int distance = 1; distance < WARP; distance *= 2) {
        const int other = from_lane(sum, (lane() + WARP - distance) % WARP);
        if (lane() >= distance) sum += other;
      }
      starts[digit] = before + sum - starts[digit];
      before += from_lane(sum, WARP - 1);
    }
  }
  __syncthreads();
  for (int digit = threadIdx.x; digit < DIGITS; digit += blockDim.x) {
    for (int warp = 0, place = starts[digit]; warp < warps; warp++) {
      const int count = counts[warp * DIGITS + digit];
      counts[warp * DIGITS + digit] = place;
      place += count;
    }
  }
}

// Returns the lanes that have an entry with this lane's digit.
FW_INLINE u32 lanes_alike(int digit, bool has_entry) {
  u32 alike = __ballot_sync(ALL_LANES, has_entry);
  FW_UNROLL
  for (int bit = 0; bit < DIGIT_BITS; bit++) {
    const u32 ones = __ballot_sync(ALL_LANES, digit >> bit & 1);
    alike &= digit >> bit & 1 ? ones : ~ones;
  }
  return alike;
}

FW_ON_DEMAND __global__ void __launch_bounds__(1024, 1)
    sort(const __grid_constant__ Model model, const __grid_constant__ Shots shots) {
  if (shots.status(model) == SOLVED) return;
  const int columns = model.columns, warps = blockDim.x / WARP, warp = threadIdx.x / WARP;
  const int run = (columns + blockDim.x - 1) / blockDim.x * WARP;
  const int start = warp * run, stop = smaller(start + run, columns);
  int* const counts = reinterpret_cast<int*>(dynamic_shared());
  int* const own = counts + warp * DIGITS;
  u64 *source = shots.entries(), *target = shots.room<u64, false>(model);

  FW_NO_UNROLL
  for (int shift = 32; shift < 64; shift += DIGIT_BITS) {
    for (int digit = lane(); digit < DIGITS; digit += WARP) own[digit] = 0;
    __syncwarp();
    for (int i = start + lane(); i < stop; i += WARP)
      atomicAdd(own + (source[i] >> shift) % DIGITS, 1);
    __syncthreads();
    counts_to_places(counts, warps);
    __syncthreads();
    for (int i = start + lane(); i - lane() < stop; i += WARP) {
      const u64 entry = i < stop ? source[i] : 0;
      const int digit = (entry >> shift) % DIGITS, first = own[digit];
      const u32 alike = lanes_alike(digit, i < stop), earlier = alike & ((1u << lane()) - 1);
      __syncwarp();
      if (i < stop) target[first + __popc(earlier)] = entry;
      if (i < stop && !earlier) own[digit] = first + __popc(alike);
      __syncwarp();
    }
    __syncthreads();
    u64* const sorted = target;
    target = source, source = sorted;
  }
}

}  // namespace decoding
