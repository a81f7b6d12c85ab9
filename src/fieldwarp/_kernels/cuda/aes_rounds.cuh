// AES rounds by table look-up, in a way that the key cannot affect the timing of.
//
// Shared memory holds a copy of each table in every bank, and a lane reads only its own bank, so
// no look-up conflicts with another. Entry x starts at byte 256 x: 32 copies from table 0, then 32
// from table 1. One byte permutation thus makes a whole address. Tables 2 and 3 are these with
// their halves swapped, which costs no speed, and keeps within the 64 KiB that every card has.
#pragma once
#include <ptx/shared_memory.cuh>
#include "chunk.cuh"
#include "threads.cuh"

namespace aes {

using Block = Chunk<4>;  // Four little-endian columns.

struct Schedule {
  u32 key[15][4];
};

constexpr int TABLES = 2;

template <bool DECRYPT>
class Rounds {
 public:
  // `table` is what a byte in row 0 adds to its column. All threads of the block must call this.
  FW_INLINE Rounds(const u32* table, const Schedule& schedule)
      : schedule_(schedule), bank_(lane() * 4) {
    Block* copies = reinterpret_cast<Block*>(dynamic_shared());
    for (int i = threadIdx.x; i < TABLES * 256 * WARP / 4; i += blockDim.x) {
      const u32 entry = table[i / 16], row = i / 8 % TABLES;
      const u32 rotated = __funnelshift_l(entry, entry, 8 * row);
      copies[i] = {{rotated, rotated, rotated, rotated}};
    }
    __syncthreads();
  }

  FW_INLINE Block whiten(Block x) const {
    FW_UNROLL
    for (int c = 0; c < 4; c++) x.word[c] ^= schedule_.key[0][c];
    return x;
  }

  // What the byte in `row` of `column` adds to the column that it is shifted into.
  FW_INLINE u32 term(u32 column, int row) const {
    const u32 entry = look_up(row % TABLES, column, row);
    return row < TABLES ? entry : swap_halves(entry);
  }

  FW_INLINE Block round(const Block& x, int number) const {
    Block y;
    FW_UNROLL
    for (int c = 0; c < 4; c++) {
      const u32 key = schedule_.key[number][c];
      const u32 upper = shifted(x, c, 0) ^ shifted(x, c, 1);
      const u32 lower = shifted(x, c, 2) ^ shifted(x, c, 3);
      y.word[c] = upper ^ swap_halves(lower ^ swap_halves(key));
    }
    return y;
  }

  // Rounds FIRST to LAST, which has no column mixing.
  template <int FIRST, int LAST>
  FW_INLINE Block finish(Block x) const {
    FW_UNROLL
    for (int number = FIRST; number < LAST; number++) x = round(x, number);
    Block y;
    FW_UNROLL
    for (int c = 0; c < 4; c++) {
      const auto entry = [&](int row) { return look_up(0, source(x, c, row), row); };
      y.word[c] = unmixed(entry(0), entry(1), entry(2), entry(3)) ^ schedule_.key[LAST][c];
    }
    return y;
  }

 private:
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

  // The S-box values within four entries of table 0. Such an entry is its value times (2, 1, 1, 3),
  // or in decryption times (14, 9, 13, 11), which add up to 1.
  static FW_INLINE u32 unmixed(u32 a, u32 b, u32 c, u32 d) {
    if constexpr (!DECRYPT)
      return __byte_perm(__byte_perm(a, b, 0x51), __byte_perm(c, d, 0x51), 0x5410);
    const u32 ab = __byte_perm(a, b, 0x5140) ^ __byte_perm(a, b, 0x7362);
    const u32 cd = __byte_perm(c, d, 0x5140) ^ __byte_perm(c, d, 0x7362);
    return __byte_perm(ab, cd, 0x5410) ^ __byte_perm(ab, cd, 0x7632);
  }

  const Schedule& schedule_;
  const u32 bank_;
};

}  // namespace aes
