// A thread's place in its warp and in a one-dimensional grid.
#pragma once
#include "shared/base.h"

constexpr int WARP = 32;
constexpr u32 ALL_LANES = 0xFFFFFFFF;

FW_INLINE int lane() { return threadIdx.x % WARP; }
FW_INLINE i64 grid_thread() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }
FW_INLINE i64 grid_threads() { return i64(gridDim.x) * blockDim.x; }

FW_INLINE u32 from_lane(u32 value, int source) { return __shfl_sync(ALL_LANES, value, source); }

// For __launch_bounds__. As many blocks as suit Hopper can make other cards spill registers.
#define FW_BLOCKS(on_hopper, elsewhere) (__CUDA_ARCH__ == 900 ? (on_hopper) : (elsewhere))
