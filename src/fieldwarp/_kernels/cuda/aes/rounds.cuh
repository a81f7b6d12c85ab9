// AES rounds by table look-up, with timing that does not depend on the key.
//
// Shared memory holds a copy of each table in every bank, and a lane reads only its own bank, so
// no look-up conflicts with another. Entry x starts at byte 256 x: 32 copies from table 0, then 32
// from table 1. One byte permutation thus makes a whole address. Tables 2 and 3 are these with
// their halves swapped, which costs no speed, and keeps within the 64 KiB that every card has.
//
// Loops around the rounds are written so that the compiler sees a warp's lanes stay together. It
// then keeps the tables' address in a uniform register, where otherwise each look-up costs an
// addition.
#pragma once
#include <ptx/shared_memory.cuh>
#include "aes/block.cuh"
#include "shared/aes_schedule.h"
#include "threads.cuh"

namespace aes {

// The block sizes of kernels whose keys are launch parameters, and of those whose keys take 60
// registers.
constexpr int THREADS = 1024, THREADS_WITH_KEYS = 512;

// The round keys in the layout of `arrange_for_gpu`. As a launch parameter they take no registers.
struct Schedule {
  static constexpr bool IN_MEMORY = false;
  static constexpr int BLOCK_SIZE = THREADS;
  Block key[MOST_ROUNDS + 1];
  int rounds;

  FW_INLINE const Schedule& operator[](i64) const { return *this; }
};

// The schedules of a batch, in global memory: one for all its messages, or one for each.
struct Schedules {
  static constexpr bool IN_MEMORY = true;
  static constexpr int BLOCK_SIZE = THREADS_WITH_KEYS;
  Block* keys;  // Ordered by round, then by message, so that a warp's loads coalesce.
  i64 count, rounds;

  FW_INLINE Block& key(i64 message, int round) const {
    return keys[round * count + (count > 1 ? message : 0)];
  }

  FW_INLINE Schedule operator[](i64 message) const {
    Schedule schedule;
    FW_UNROLL
    for (int round = 0; round <= MOST_ROUNDS; round++) schedule.key[round] = key(message, round);
    schedule.rounds = rounds;
    return schedule;
  }
};

constexpr int TABLES = 2;

template <bool DECRYPT>
class Rounds {
 public:
  // `table` is what a byte in row 0 adds to its column. All threads of the block must call this.
  FW_INLINE explicit Rounds(const u32* table) : bank_(lane() * 4) {
    Block* copies = reinterpret_cast<Block*>(dynamic_shared());
    for (int i = threadIdx.x; i < TABLES * 256 * WARP / 4; i += blockDim.x) {
      const u32 entry = table[i / 16], row = i / 8 % TABLES;
      const u32 rotated = __funnelshift_l(entry, entry, 8 * row);
      copies[i] = {{rotated, rotated, rotated, rotated}};
    }
    __syncthreads();
  }

  FW_INLINE Block cipher(const Block& x, const Schedule& keys) const {
    return finish<1>(x ^ keys.key[0], keys);
  }

  // Computes the same in a tenth of the code, but loads each round's key from global memory.
  FW_INLINE Block cipher(Block x, const Schedules& keys, i64 message) const {
    x = x ^ keys.key(message, 0);
    FW_NO_UNROLL
    for (int number = 1; number < keys.rounds; number++) x = round(x, keys.key(message, number));
    return last_round(x, keys.key(message, MOST_ROUNDS));
  }

  // Runs the rounds from number FIRST to the last.
  template <int FIRST>
  FW_INLINE Block finish(Block x, const Schedule& keys) const {
    FW_UNROLL
    for (int number = FIRST; number < 10; number++) x = round(x, keys.key[number]);
    if (keys.rounds > 10) {
      x = round(round(x, keys.key[10]), keys.key[11]);
      if (keys.rounds > 12) x = round(round(x, keys.key[12]), keys.key[13]);
    }
    return last_round(x, keys.key[MOST_ROUNDS]);
  }

  // Returns what the byte in `row` of `column` adds to the column that it is shifted into.
  FW_INLINE u32 term(u32 column, int row) const {
    const u32 entry = look_up(row % TABLES, column, row);
    return row < TABLES ? entry : swap_halves(entry);
  }

  FW_INLINE Block round(const Block& x, const Block swapped_key) const {
    Block y;
    FW_UNROLL
    for (int c = 0; c < 4; c++) {
      const u32 upper = shifted(x, c, 0) ^ shifted(x, c, 1);
      const u32 lower = shifted(x, c, 2) ^ shifted(x, c, 3);
      y.word[c] = upper ^ swap_halves(lower ^ swapped_key.word[c]);
    }
    return y;
  }

  // Returns the column whose byte in each row is the S-box of that row of `column(row)`.
  template <class Column>
  FW_INLINE u32 substitute(Column column) const {
    const auto entry = [&](int row) { return look_up(0, column(row), row); };
    return unmixed(entry(0), entry(1), entry(2), entry(3));
  }

 private:
  FW_INLINE Block last_round(const Block& x, const Block key) const {
    Block y;
    FW_UNROLL
    for (int c = 0; c < 4; c++) y.word[c] = substitute([&](int row) { return source(x, c, row); });
    return y ^ key;
  }

  static FW_INLINE u32 swap_halves(u32 word) { return __byte_perm(word, 0, 0x1032); }

  static FW_INLINE u32 source(const Block& x, int column, int row) {
    return x.word[(DECRYPT ? column + 4 - row : column + row) % 4];
  }

  FW_INLINE u32 look_up(int table, u32 column, int row) const {
    const u8* start = dynamic_shared() + table * 128;
    return *reinterpret_cast<const u32*>(start + __byte_perm(column, bank_, 0x5504 | row << 4));
  }

  FW_INLINE u32 shifted(const Block& x, int column, int row) const {
    return look_up(row % TABLES, source(x, column, row), row);
  }

  // Extracts the S-box values from four entries of table 0. An entry is its value times (2, 1, 1,
  // 3), or in decryption times (14, 9, 13, 11), which add up to 1.
  static FW_INLINE u32 unmixed(u32 a, u32 b, u32 c, u32 d) {
    if constexpr (!DECRYPT)
      return __byte_perm(__byte_perm(a, b, 0x51), __byte_perm(c, d, 0x51), 0x5410);
    const u32 ab = __byte_perm(a, b, 0x5140) ^ __byte_perm(a, b, 0x7362);
    const u32 cd = __byte_perm(c, d, 0x5140) ^ __byte_perm(c, d, 0x7362);
    return __byte_perm(ab, cd, 0x5410) ^ __byte_perm(ab, cd, 0x7632);
  }

  const u32 bank_;
};

}  // namespace aes
