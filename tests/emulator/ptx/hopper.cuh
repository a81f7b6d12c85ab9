// The host twin of the kernels' ptx/hopper.cuh.
//
// A product reads its operands as late as the hardware may, and a copy writes as early, so a stage
// that is released too soon gives a wrong result.
#pragma once
#include <cstring>
#include <vector>

#include "shared/base.h"

inline void publish_shared_memory() {}

struct PhaseBarrier {
  int arrivals, missing_arrivals, missing_bytes;
  u32 phase;

  void initialise(int count) { *this = {count, count, 0, 0}; }
  void arrive() { arrive_expecting(0); }
  void arrive_expecting(int bytes) { update(-1, bytes); }

  void wait(u32 parity) {
    emulator::block.wait_until([&] { return phase % 2 != parity; });
  }

  void update(int arrival_change, int byte_change) {
    missing_arrivals += arrival_change, missing_bytes += byte_change;
    if (!missing_arrivals && !missing_bytes) phase++, missing_arrivals = arrivals;
    emulator::block.note_event();
  }
};

inline void bulk_copy(u8* to, const u8* from, int bytes, PhaseBarrier& barrier) {
  if ((u64(to) | u64(from) | bytes) % 16) __builtin_trap();
  std::memcpy(to, from, bytes);
  barrier.update(0, -bytes);
}

template <int REGISTERS>
void release_registers() {}

template <int REGISTERS>
void claim_registers() {}

struct BitCounts {
  using Group = std::vector<std::pair<const u8*, const u8*>>;

  u32 count[128];
  Group open, in_flight;

  void begin() {}
  void add_product(const u8* a, const u8* b) { open.push_back({a, b}); }

  void commit() {
    finish();
    in_flight.swap(open);
  }

  void finish() {
    const int warp = threadIdx.x / 32 % 4, lane = threadIdx.x % 32;
    for (const auto& [a, b] : in_flight)
      for (int r = 0; r < 128; r++) {
        const int row = 16 * warp + lane / 4 + 8 * (r / 2 % 2);
        const int column = 8 * (r / 4) + 2 * (lane % 4) + r % 2;
        for (int i = 0; i < 4; i++)
          count[r] += __builtin_popcountll(word(a, row, i) & word(b, column, i));
      }
    in_flight.clear();
    emulator::warps[threadIdx.x / 32].barrier.wait(32);
  }

  static u64 word(const u8* tile, int line, int index) {
    u64 bits;
    std::memcpy(&bits, tile + line / 8 * 256 + index / 2 * 128 + line % 8 * 16 + index % 2 * 8, 8);
    return bits;
  }
};
