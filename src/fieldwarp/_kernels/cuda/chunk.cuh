// Loads and stores of a few words at any alignment, and over either end of a buffer.
// They are single instructions when the words are aligned and inside, and go by bytes otherwise.
#pragma once
#include "shared/base.h"

template <int WORDS>
struct alignas(WORDS < 4 ? 4 * WORDS : 16) Chunk {
  static constexpr int BYTES = 4 * WORDS;
  u32 word[WORDS];

  // Bytes outside buffer[0, size) read as zero.
  static FW_INLINE Chunk load(const u8* buffer, i64 size, i64 at) {
    if (is_whole(buffer, size, at)) return *reinterpret_cast<const Chunk*>(buffer + at);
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
    const u32 inside = bytes_inside(size, at);
    FW_UNROLL
    for (int i = 0; i < BYTES; i++)
      if (inside >> i & 1) buffer[at + i] = word[i / 4] >> i % 4 * 8;
  }

  FW_INLINE Chunk operator^(Chunk other) const {
    FW_UNROLL
    for (int i = 0; i < WORDS; i++) other.word[i] ^= word[i];
    return other;
  }

 private:
  static_assert(BYTES <= 32, "one word holds a bit for each byte");

  static FW_INLINE bool is_whole(const u8* buffer, i64 size, i64 at) {
    return at >= 0 && at + BYTES <= size && (u64(buffer) + at) % alignof(Chunk) == 0;
  }

  static FW_INLINE u32 bytes_before(i64 count) {
    return count <= 0 ? 0 : count >= 32 ? ~0u : (1u << count) - 1;
  }

  static FW_INLINE u32 bytes_inside(i64 size, i64 at) {
    return bytes_before(size - at) & ~bytes_before(-at);
  }
};
