// Loads and stores of a few words, at any alignment and even across either end of a buffer. An
// aligned access inside the buffer is a single instruction. An unaligned one uses halves or shifted
// words, and one at an end goes byte by byte.
#pragma once
#include "shared/base.h"

template <int WORDS>
struct alignas(WORDS < 4 ? 4 * WORDS : 16) Chunk {
  static constexpr int BYTES = 4 * WORDS;
  // `load_unaligned` reads up to so many bytes before and after its own.
  static constexpr int MARGIN = 4;
  u32 word[WORDS];

  // Bytes outside buffer[0, size) read as zero.
  static FW_INLINE Chunk load(const u8* buffer, i64 size, i64 at) {
    if (is_whole(buffer, size, at)) return *reinterpret_cast<const Chunk*>(buffer + at);
    if constexpr (WORDS == 4) {
      if (is_whole(buffer, size, at, 8)) {
        const Chunk<2>* halves = reinterpret_cast<const Chunk<2>*>(buffer + at);
        const Chunk<2> low = halves[0], high = halves[1];
        return {{low.word[0], low.word[1], high.word[0], high.word[1]}};
      }
    }
    if (WORDS > 1 && at >= MARGIN && at + BYTES + MARGIN <= size) return load_unaligned(buffer, at);
    Chunk chunk = {};
    const u32 inside = bytes_inside(size, at);
    FW_UNROLL
    for (int i = 0; i < BYTES; i++)
      if (inside >> i & 1) chunk.word[i / 4] |= u32(buffer[at + i]) << i % 4 * 8;
    return chunk;
  }

  FW_INLINE void store(u8* buffer, i64 size, i64 at) const {
    if (is_whole(buffer, size, at)) {
      *reinterpret_cast<Chunk*>(buffer + at) = *this;
      return;
    }
    if constexpr (WORDS == 4) {
      if (is_whole(buffer, size, at, 8)) {
        Chunk<2>* halves = reinterpret_cast<Chunk<2>*>(buffer + at);
        halves[0] = {{word[0], word[1]}}, halves[1] = {{word[2], word[3]}};
        return;
      }
    }
    if (WORDS > 1 && at >= 0 && at + BYTES <= size) return store_unaligned(buffer, at);
    const u32 inside = bytes_inside(size, at);
    FW_UNROLL
    for (int i = 0; i < BYTES; i++)
      if (inside >> i & 1) buffer[at + i] = word[i / 4] >> i % 4 * 8;
  }

  static FW_INLINE Chunk load_unaligned(const u8* buffer, i64 at) {
    const int before = (u64(buffer) + at) % 4;
    const u32* words = reinterpret_cast<const u32*>(buffer + at - before);
    Chunk chunk;
    FW_UNROLL
    for (int i = 0; i < WORDS; i++)
      chunk.word[i] = __funnelshift_r(words[i], words[i + 1], 8 * before);
    return chunk;
  }

  FW_INLINE void store_unaligned(u8* buffer, i64 at) const {
    const int head = -(u64(buffer) + at) % 4;
    u32* words = reinterpret_cast<u32*>(buffer + at + head);
    FW_UNROLL
    for (int i = 0; i < WORDS - 1; i++) words[i] = __funnelshift_r(word[i], word[i + 1], 8 * head);
    FW_UNROLL
    for (int i = 0; i < 4; i++)
      buffer[at + i + (i < head ? 0 : BYTES - 4)] = (i < head ? word[0] : word[WORDS - 1]) >> 8 * i;
  }

  FW_INLINE Chunk operator^(Chunk other) const {
    FW_UNROLL
    for (int i = 0; i < WORDS; i++) other.word[i] ^= word[i];
    return other;
  }

 private:
  static_assert(BYTES <= 32, "one word holds a bit for each byte");

  static FW_INLINE bool is_whole(const u8* buffer, i64 size, i64 at, int unit = alignof(Chunk)) {
    return at >= 0 && at + BYTES <= size && (u64(buffer) + at) % unit == 0;
  }

  static FW_INLINE u32 bytes_before(i64 count) {
    return count <= 0 ? 0 : count >= 32 ? ~0u : (1u << count) - 1;
  }

  static FW_INLINE u32 bytes_inside(i64 size, i64 at) {
    return bytes_before(size - at) & ~bytes_before(-at);
  }
};
