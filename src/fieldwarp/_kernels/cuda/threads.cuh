// A thread's place in its warp and in a one-dimensional grid.
#pragma once
#include "shared/base.h"

constexpr int WARP = 32;
constexpr u32 ALL_LANES = 0xFFFFFFFF;

FW_INLINE int lane() { return threadIdx.x % WARP; }
FW_INLINE i64 grid_thread() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }
FW_INLINE i64 grid_threads() { return i64(gridDim.x) * blockDim.x; }

FW_INLINE u32 from_lane(u32 value, int source) { return __shfl_sync(ALL_LANES, value, source); }

// A numbering of the grid's warps in which neighbours are in different blocks, so that a last,
// partial turn of a loop is spread over the card. The shuffle shows the compiler that lanes agree.
FW_INLINE i64 spread_warp() { return from_lane(threadIdx.x / WARP, 0) * gridDim.x + blockIdx.x; }
FW_INLINE i64 spread_thread() { return spread_warp() * WARP + lane(); }
FW_INLINE i64 grid_warps() { return grid_threads() / WARP; }

// For __launch_bounds__. As many blocks as suit Hopper can make other cards spill registers.
#define FW_BLOCKS(on_hopper, elsewhere) (__CUDA_ARCH__ == 900 ? (on_hopper) : (elsewhere))

// Makes a kernel a template, so that it is not compiled each time that its neighbours are.
#define FW_ON_DEMAND template <int = 0>
