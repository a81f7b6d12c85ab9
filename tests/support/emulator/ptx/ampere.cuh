// The host twin of the kernels' ptx/ampere.cuh.
//
// A copy spoils its target at once and fills it as late as the hardware may, so both a stage that
// is refilled too soon and one that is read too soon give a wrong result.
#pragma once
#include <deque>
#include <vector>

#include "tensor_cores.h"

namespace emulator {

using Copies = std::vector<std::pair<u8*, const u8*>>;
inline Copies open_copies[1024];
inline std::deque<Copies> copy_groups[1024];

}  // namespace emulator

inline void start_copy(u8* to, const u8* from) {
  if ((u64(to) | u64(from)) % 16) __builtin_trap();
  std::memset(to, 0xA5, 16);
  emulator::open_copies[threadIdx.x].push_back({to, from});
}

inline void commit_copies() {
  auto& open = emulator::open_copies[threadIdx.x];
  emulator::copy_groups[threadIdx.x].push_back(std::exchange(open, {}));
}

template <int PENDING>
void wait_for_copies() {
  for (auto& groups = emulator::copy_groups[threadIdx.x]; groups.size() > PENDING;
       groups.pop_front())
    for (const auto& [to, from] : groups.front()) std::memcpy(to, from, 16);
}

template <bool OF_BYTES>
__attribute__((noinline)) void add_tile_product(u32* counts, const u32* lines, const u32* column) {
  static u64 given[32][2][3][32];
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  emulator::Barrier& barrier = emulator::warps[warp].barrier;
  auto& [uppers, lowers, columns] = given[warp][barrier.generation % 2];
  uppers[lane] = joined(lines[0], lines[2]), lowers[lane] = joined(lines[1], lines[3]);
  columns[lane] = joined(column[0], column[1]);
  barrier.wait(32);
  for (int i = 0; i < 4; i++)
    for (int q = 0; q < 4; q++) {
      const u64 a = (i < 2 ? uppers : lowers)[lane / 4 * 4 + q];
      const u64 b = columns[(lane % 4 * 2 + i % 2) * 4 + q];
      counts[i] +=
          OF_BYTES ? __dp4a(a, b, __dp4a(a >> 32, b >> 32, 0)) : __builtin_popcountll(a & b);
    }
}

inline void add_half_tile_product(u32* counts, const u32* lines, u32 column) {
  const u32 whole_lines[4] = {lines[0], lines[1]}, whole_column[2] = {column};
  add_tile_product<false>(counts, whole_lines, whole_column);
}

template <bool OF_BYTES>
void add_warp_product(u32 (&counts)[128], const u8* a, const u8* b) {
  for (int i = 0; i < 4; i++) emulator::add_product<OF_BYTES>(counts + 32 * i, a + 512 * i, b, 64);
}
