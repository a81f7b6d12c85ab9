// The GPU's constant-time table. A block copies all the entries of one window at a time into shared
// memory, where each lane reads its own from banks that depend on the lane alone. The layout is
// [window][entry], with each entry padded to a row of 128 bytes, which spans the 32 banks.
#pragma once
#include <ptx/ampere.cuh>
#include <ptx/shared_memory.cuh>
#include "chunk.cuh"
#include "shared/curve/tables.h"
#include "threads.cuh"

namespace curve {

// The older cards share their PTX, and the oldest has no asynchronous copies.
constexpr bool COPIES_AHEAD = __CUDA_ARCH__ == 900;

// Every thread of a block must call `pick` for each window, in order.
template <int BITS>
struct StagedTable : SecretTable<BITS> {
  using Part = Chunk<4>;
  static constexpr int PARTS = sizeof(Addend) / sizeof(Part), ROW = 8;

  FW_INLINE Addend pick(int window, u32 index) const {
    if (window == 0) start_staging(0);
    if constexpr (COPIES_AHEAD) commit_copies(), wait_for_copies<0>();
    __syncthreads();
    // Shared memory serves such loads for eight lanes at a time, and each asks for another part.
    Part parts[ROW];
    FW_UNROLL
    for (int i = 0; i < ROW; i++) parts[i] = rows()[index * ROW + (i ^ lane() % ROW)];
    __syncthreads();
    if (window + 1 < this->windows()) start_staging(window + 1);

    // These swaps undo the lane's order of the parts.
    FW_UNROLL
    for (int bit = ROW / 2; bit; bit /= 2) {
      FW_UNROLL
      for (int i = 0; i < ROW; i++)
        if (!(i & bit)) swap_if(lane() & bit, parts[i], parts[i | bit]);
    }
    Words256 kept[3];
    FW_UNROLL
    for (int i = 0; i < 4 * PARTS; i++) kept[i / 8].word[i % 8] = parts[i / 4].word[i % 4];
    return {kept[0], kept[1], kept[2]};
  }

 private:
  static FW_INLINE Part* rows() { return reinterpret_cast<Part*>(dynamic_shared()); }

  static FW_INLINE void swap_if(bool wanted, Part& a, Part& b) {
    FW_UNROLL
    for (int i = 0; i < 4; i++) {
      const u32 first = a.word[i], second = b.word[i];
      a.word[i] = wanted ? second : first, b.word[i] = wanted ? first : second;
    }
  }

  // A warp copies RUN parts at a time, so that most of each address is a constant.
  FW_INLINE void start_staging(int window) const {
    constexpr int RUN = 8 * WARP, ALL = SecretTable<BITS>::ENTRIES * ROW;
    const Part* from = reinterpret_cast<const Part*>(this->entries.data) + window * ALL;
    FW_NO_UNROLL
    for (int at = threadIdx.x / WARP * RUN + lane(); at < ALL; at += blockDim.x / WARP * RUN) {
      FW_UNROLL
      for (int i = 0; i < RUN; i += WARP) start_part(rows() + at + i, from + at + i);
    }
  }

  static FW_INLINE void start_part(Part* to, const Part* from) {
    if constexpr (COPIES_AHEAD)
      start_copy(reinterpret_cast<u8*>(to), reinterpret_cast<const u8*>(from));
    else
      *to = *from;
  }
};

}  // namespace curve
