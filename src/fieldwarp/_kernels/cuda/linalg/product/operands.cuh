// Stacks of matrices as the products take them, and the pieces of a long inner dimension.
#pragma once
#include "chunk.cuh"

namespace product {

// The matrices of a stack lie `step` bytes apart. With a step of zero, one matrix serves for all.
struct Stack {
  Window first;
  i64 step;

  FW_INLINE Window operator[](i64 index) const {
    return {first.data + index * step, first.rows, first.columns, first.stride};
  }
};

// Loads WORDS words from the same place in many rows, with no branch, so that all are in flight at
// once. It reads only aligned chunks that hold a byte of the row, and bytes past its end are junk.
template <int WORDS>
struct Loader {
  static constexpr int BYTES = 4 * WORDS;
  i64 first, last;

  FW_INLINE Loader(i64 row_bytes, i64 at)
      : first(smaller(at, (row_bytes - 1) & -BYTES)), last(smaller(at + BYTES, row_bytes) - 1) {}

  static FW_INLINE bool is_aligned(const Window& matrix) {
    return (u64(matrix.data) | (matrix.rows > 1 ? matrix.stride : 0)) % BYTES == 0;
  }

  template <bool ALIGNED>
  FW_INLINE Chunk<WORDS> load(const u8* row) const {
    if constexpr (ALIGNED) return *reinterpret_cast<const Chunk<WORDS>*>(row + first);
    const Chunk<WORDS> halves[] = {around(row + first), around(row + last)};
    const u32 before = u64(row + first) % BYTES;
    u32 words[2 * WORDS];
    FW_UNROLL
    for (int i = 0; i < 2 * WORDS; i++) words[i] = halves[i / WORDS].word[i % WORDS];
    FW_UNROLL
    for (int distance = WORDS / 2; distance; distance /= 2) {
      FW_UNROLL
      for (int i = 0; i < WORDS + distance; i++)
        words[i] = before & 4 * distance ? words[i + distance] : words[i];
    }
    Chunk<WORDS> chunk;
    FW_UNROLL
    for (int i = 0; i < WORDS; i++)
      chunk.word[i] = __funnelshift_r(words[i], words[i + 1], 8 * before);
    return chunk;
  }

 private:
  static FW_INLINE Chunk<WORDS> around(const u8* byte) {
    return *reinterpret_cast<const Chunk<WORDS>*>(byte - u64(byte) % BYTES);
  }
};

}  // namespace product
