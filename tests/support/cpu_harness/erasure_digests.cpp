// Runs the erasure kernels of the instruction set TESTED on fixed input, and prints a digest of
// each target. The tables are random, since all sets must agree on any.
#include <cstdio>
#include <random>
#include <vector>

#include "erasure/erasure.h"

using namespace erasure;

namespace {

constexpr int COUNT = 11, LEVELS = 3, BLOCKS = 2, ROWS = BLOCKS << LEVELS;
std::mt19937_64 generator;

template <class T>
std::vector<T> random_bytes(size_t count) {
  std::vector<T> values(count);
  for (T& value : values) value = generator() % 4 ? u8(generator()) : generator() % 2;
  return values;
}

// Each shard has an allocation of just its size, so that a sanitizer sees any step outside it.
struct Trial {
  Trial(i64 stripes, i64 length, bool adds) {
    for (int i = 0; i < 3 * COUNT; i++) {
      memory.push_back(random_bytes<u8>(stripes * length));
      windows.push_back({memory.back().data(), stripes, length, length});
    }
    shards = {&windows[0], &windows[COUNT], adds ? &windows[2 * COUNT] : nullptr};
  }

  ~Trial() {
    for (int i = 0; i < COUNT; i++) {
      u64 digest = 0;
      for (const u8 byte : memory[i]) digest = digest * 1000003 + byte + 1;
      std::printf("target %llx\n", digest);
    }
  }

  void combine() {
    std::vector<const ByteMap*> maps;
    for (const u8 weight : random_bytes<u8>(COUNT * COUNT)) maps.push_back(PRODUCTS + weight);
    TESTED.combine(shards, {maps.data(), COUNT, COUNT});
  }

  void transform(bool is_wide) {
    const int starts[BLOCKS] = {0, 1 << LEVELS};
    int numbers[ROWS], before[ROWS + 1] = {};
    for (int i = 0; i < ROWS; i++)
      numbers[i] = i < COUNT ? i : -1, before[i + 1] = smaller(i + 1, COUNT);
    std::vector<u16> table = random_bytes<u16>(ROWS);
    if (is_wide)
      for (int i = 0; i < ROWS; i += 3) table[i] = generator();
    const u16 couplings[BLOCKS * BLOCKS] = {0, 1, 77, 0};
    const Blocks blocks = {BLOCKS, starts, numbers, table.data(), before};
    const Transform plan = {is_wide, LEVELS, blocks, blocks, table.data(), table.data(), couplings};
    Window room = room_for(plan, windows[0]);
    std::vector<u8> rows(room.rows * room.stride);
    room.data = rows.data();
    TESTED.transform(shards, plan, room);
  }

  std::vector<std::vector<u8>> memory;
  std::vector<Window> windows;
  Shards shards;
};

}  // namespace

void print_erasure_digests() {
  for (const bool adds : {false, true})
    for (const int length : {2, 70, 1334}) {
      Trial(3, length, adds).combine();
      for (const bool is_wide : {false, true}) Trial(3, length, adds).transform(is_wide);
    }
}
