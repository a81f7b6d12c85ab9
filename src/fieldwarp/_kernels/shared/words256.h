#pragma once
#include "shared/spans.h"

// Little-endian, at any alignment. A GPU takes eight bytes at once only if they are aligned.
#ifdef __CUDACC__
FW_INLINE u64 load_u64(const u8* bytes) {
  if (u64(bytes) % 8 == 0) return *reinterpret_cast<const u64*>(bytes);
  u64 word = 0;
  FW_NO_UNROLL
  for (int i = 7; i >= 0; i--) word = word << 8 | bytes[i];
  return word;
}

FW_INLINE void store_u64(u8* bytes, u64 word) {
  if (u64(bytes) % 8 == 0) return void(*reinterpret_cast<u64*>(bytes) = word);
  FW_NO_UNROLL
  for (int i = 0; i < 8; i++) bytes[i] = word >> 8 * i;
}
#else
FW_INLINE u64 load_u64(const u8* bytes) {
  u64 word;
  return __builtin_memcpy(&word, bytes, sizeof word), word;
}

FW_INLINE void store_u64(u8* bytes, u64 word) { __builtin_memcpy(bytes, &word, sizeof word); }
#endif

FW_INLINE u32 reverse_bytes(u32 x) {
  return x << 24 | (x & 0xFF00) << 8 | (x >> 8 & 0xFF00) | x >> 24;
}

FW_INLINE u64 reverse_bytes(u64 x) {
  return u64(reverse_bytes(u32(x))) << 32 | reverse_bytes(u32(x >> 32));
}

// A Word is a u32, or a type that has one in each lane of a vector. Its Double has 64 bits.
template <class Word>
using Double = decltype(Word() + u64());

// A 256-bit value, low word first: the form of seeds, scalars, encoded points and table entries.
template <class W>
struct alignas(16) alignas(W) Words {
  using Word = W;
  Word word[8];

  static FW_INLINE Words load(const u8* bytes) {
    Words value;
    FW_UNROLL
    for (int i = 0; i < 4; i++) value.set_pair(i, load_u64(bytes + 8 * i));
    return value;
  }

  FW_INLINE Double<Word> pair(int i) const {
    return Double<Word>(word[2 * i + 1]) << 32 | word[2 * i];
  }
  FW_INLINE void set_pair(int i, Double<Word> pair) {
    word[2 * i] = Word(pair), word[2 * i + 1] = Word(pair >> 32);
  }

  FW_INLINE void store(u8* bytes) const {
    FW_UNROLL
    for (int i = 0; i < 4; i++) store_u64(bytes + 8 * i, pair(i));
  }

  // Nonzero if they differ.
  FW_INLINE Word difference(const Words& other) const {
    Word any = 0;
    FW_UNROLL
    for (int i = 0; i < 8; i++) any |= word[i] ^ other.word[i];
    return any;
  }

  // These remove 1 to 31 bits from one end, and return them.
  FW_INLINE Word take_low(int bits) {
    const Word taken = word[0] & ((1u << bits) - 1);
    FW_UNROLL
    for (int i = 0; i < 7; i++) word[i] = word[i] >> bits | word[i + 1] << (32 - bits);
    word[7] >>= bits;
    return taken;
  }

  FW_INLINE Word take_high(int bits) {
    const Word taken = word[7] >> (32 - bits);
    FW_UNROLL
    for (int i = 7; i > 0; i--) word[i] = word[i] << bits | word[i - 1] >> (32 - bits);
    word[0] <<= bits;
    return taken;
  }
};

using Words256 = Words<u32>;
