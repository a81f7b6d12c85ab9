// Loops that do nothing but the operation that bounds one of our kernels, for the benchmark to
// time. Each thread starts from its own word of `data`, and stores what it made so that the work is
// kept.
#include <ptx/shared_memory.cuh>
#include "field25519.cuh"
#include "gf256_multiplier.cuh"
#include "threads.cuh"
#if __CUDA_ARCH__ == 900
#include <ptx/hopper.cuh>
#endif

namespace limits {

constexpr int CHAINS = 8;

// CHAINS conflict-free look-ups in shared memory a step.
__global__ void look_ups(u32* data, i64 steps) {
  __shared__ u32 next[CHAINS * WARP];
  if (threadIdx.x < CHAINS * WARP) next[threadIdx.x] = (threadIdx.x + WARP) % (CHAINS * WARP) * 4;
  __syncthreads();
  u32 at[CHAINS], sum = 0;
  FW_UNROLL
  for (int i = 0; i < CHAINS; i++) at[i] = ((data[grid_thread()] + i) % CHAINS * WARP + lane()) * 4;
  for (int step = 0; step < int(steps); step++) {
    FW_UNROLL
    for (u32& offset : at) offset = *reinterpret_cast<u32*>(reinterpret_cast<u8*>(next) + offset);
  }
  FW_UNROLL
  for (u32 offset : at) sum = 3 * sum + offset;
  data[grid_thread()] = sum;
}

// 4 CHAINS multiply-adds in GF(2^8) by byte permutations a step.
__global__ void byte_products(u32* data, i64 steps) {
  const u32 seed = data[grid_thread()];
  const gf256::Digits digits(seed);
  u32 sums[CHAINS], sum = 0;
  FW_UNROLL
  for (int i = 0; i < CHAINS; i++) sums[i] = seed * (2 * i + 3);
  for (int step = 0; step < int(steps); step++) {
    FW_UNROLL
    for (u32& word : sums)
      word ^= gf256::Multiplier{{word, seed}, {seed, word}, word}.times(digits);
  }
  FW_UNROLL
  for (u32 word : sums) sum ^= word;
  data[grid_thread()] = sum;
}

// Two multiplications modulo 2^255 - 19 a step.
__global__ void field_products(u32* data, i64 steps) {
  Field32 a, b;
  FW_UNROLL
  for (int i = 0; i < 8; i++)
    a.limb[i] = data[grid_thread()] * (2 * i + 3), b.limb[i] = ~a.limb[i] >> i;
  FW_NO_UNROLL
  for (int step = 0; step < int(steps); step++) a = a * b, b = a * b;
  data[grid_thread()] = b.limb[0];
}

#if __CUDA_ARCH__ == 900
// Four products of 64 x 256 x 256 bits for each warpgroup a step. Blocks have 256 threads.
__global__ void __launch_bounds__(256, 1) bit_products(u32* data, i64 steps) {
  constexpr int A_BYTES = 64 * 32, B_BYTES = 256 * 32;
  u8* tiles = dynamic_shared();
  for (int i = threadIdx.x; i < (A_BYTES + B_BYTES) / 4; i += blockDim.x)
    reinterpret_cast<u32*>(tiles)[i] = data[i];
  publish_shared_memory();
  __syncthreads();
  BitCounts counts = {};
  FW_NO_UNROLL
  for (int step = 0; step < int(steps); step++) {
    counts.begin();
    FW_UNROLL
    for (int i = 0; i < 4; i++) counts.add_product(tiles, tiles + A_BYTES);
    counts.commit();
  }
  counts.finish();
  u32 sum = 0;
  FW_UNROLL
  for (u32 count : counts.count) sum = 3 * sum + count;
  data[(A_BYTES + B_BYTES) / 4 + grid_thread()] = sum;
}
#endif

}  // namespace limits
