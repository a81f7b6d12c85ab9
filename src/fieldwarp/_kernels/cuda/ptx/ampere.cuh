// PTX instructions of sm_80 and later: asynchronous copies, and a warp's matrix products. A line is
// one row of the left operand or one column of the right, and has 32 bytes.
#pragma once
#include <ptx/shared_memory.cuh>
#include "shared/base.h"

// Starts a copy of 16 bytes from global to shared memory.
FW_INLINE void start_copy(u8* to, const u8* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)), "l"(from)
               : "memory");
}

// Closes a group of this thread's copies.
FW_INLINE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all but the last PENDING groups.
template <int PENDING>
FW_INLINE void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

// Loads four cores (PTX's core matrices) of 8 lines by 16 bytes: the two halves of 8 lines, then
// those of the next 8. If `crossed`, the middle two trade places.
struct Cores {
  u32 part[4];

  FW_INLINE explicit Cores(const u8* first, bool crossed = false) {
    const u32 lane = threadIdx.x % 32;
    const u32 own = crossed ? lane % 8 + (lane & 8) * 2 + (lane & 16) / 2 : lane;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(part[0]), "=r"(part[1]), "=r"(part[2]), "=r"(part[3])
                 : "r"(shared_address(first) + own * 16)
                 : "memory");
  }
};

// Adds the dot product of each of 16 lines with each of 8, as bytes or as bits, to four counts in
// each lane. Lane 4 r + q gives word q of lines r and r + 8 and then their word q + 4, and those
// two words of column r. It gets the counts of those lines, each with columns 2 q and 2 q + 1.
template <bool OF_BYTES>
FW_INLINE void add_tile_product(u32* counts, const u32* lines, const u32* column) {
#define FW_MMA(SHAPE, TYPES)                                                                 \
  asm volatile("mma.sync.aligned." SHAPE ".row.col.s32." TYPES                               \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"            \
               : "+r"(counts[0]), "+r"(counts[1]), "+r"(counts[2]), "+r"(counts[3])          \
               : "r"(lines[0]), "r"(lines[1]), "r"(lines[2]), "r"(lines[3]), "r"(column[0]), \
                 "r"(column[1]))
  if constexpr (OF_BYTES)
    FW_MMA("m16n8k32", "u8.u8.s32");
  else
    FW_MMA("m16n8k256", "b1.b1.s32.and.popc");
#undef FW_MMA
}

// Does the same for lines of 128 bits, of which a lane gives only word q.
FW_INLINE void add_half_tile_product(u32* counts, const u32* lines, u32 column) {
  asm volatile(
      "mma.sync.aligned.m16n8k128.row.col.s32.b1.b1.s32.and.popc"
      " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+r"(counts[0]), "+r"(counts[1]), "+r"(counts[2]), "+r"(counts[3])
      : "r"(lines[0]), "r"(lines[1]), "r"(column));
}

// Adds the dot products of 64 lines of `a` with 64 lines of `b`. Both operands are in shared memory
// as cores. Counts 32 i + 4 j on are those of the tile of lines 16 i on and of columns 8 j on.
template <bool OF_BYTES>
FW_INLINE void add_warp_product(u32 (&counts)[128], const u8* a, const u8* b) {
  const Cores columns[] = {Cores(b), Cores(b + 512), Cores(b + 1024), Cores(b + 1536)};
  FW_UNROLL
  for (int i = 0; i < 4; i++) {
    const Cores rows(a + 512 * i, true);
    FW_UNROLL
    for (int j = 0; j < 8; j++)
      add_tile_product<OF_BYTES>(counts + 32 * i + 4 * j, rows.part,
                                 columns[j / 2].part + j % 2 * 2);
  }
}
