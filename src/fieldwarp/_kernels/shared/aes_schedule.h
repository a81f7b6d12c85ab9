// AES key schedules, as little-endian columns. `column(i)` is a reference to the i-th of them.
#pragma once
#include "shared/gf2m.h"

namespace aes {

constexpr int MOST_ROUNDS = 14;
constexpr int SCHEDULE_WORDS = 4 * (MOST_ROUNDS + 1);

FW_INLINE constexpr gf2m::Modulus field() { return {0x11B, 8}; }
FW_INLINE constexpr int rounds_for(int key_bytes) { return key_bytes / 4 + 6; }

FW_INLINE u32 rotate_column(u32 column, int bytes) {
  return column >> 8 * bytes | column << (32 - 8 * bytes);
}

// FIPS 197, 5.2. `substitute` is the S-box on four bytes, which must not leak them.
template <class Columns, class Substitute>
FW_INLINE void expand_key(Columns column, const u8* key, int key_bytes, Substitute substitute) {
  const int key_words = key_bytes / 4;
  u32 word = 0, round_constant = 1;
  for (int i = 0; i < key_words; i++, key += 4)
    column(i) = word = key[0] | key[1] << 8 | key[2] << 16 | u32(key[3]) << 24;
  for (int i = key_words, place = 0; i < 4 * (rounds_for(key_bytes) + 1); i++) {
    if (place == 0) {
      word = substitute(rotate_column(word, 1)) ^ round_constant;
      round_constant = field().times_x(round_constant);
    } else if (key_words == 8 && place == 4) {
      word = substitute(word);
    }
    column(i) = word ^= column(i - key_words);
    if (++place == key_words) place = 0;
  }
}

FW_INLINE u32 unmix(u32 column) {
  const u32 twice = field().times_x(column), four = field().times_x(twice);
  const u32 nine = field().times_x(four) ^ column;
  return nine ^ four ^ twice ^ column ^ rotate_column(nine ^ twice, 1) ^
         rotate_column(nine ^ four, 2) ^ rotate_column(nine, 3);
}

// Puts an expanded key into the form of cuda/aes/rounds.cuh: the keys in order of use, the last at
// the very end, and those between with their halves swapped. With `decrypt` they are those of the
// equivalent inverse cipher (FIPS 197, 5.3.5).
template <class Columns>
FW_INLINE void arrange_for_gpu(Columns column, int rounds, bool decrypt) {
  for (int i = 0; decrypt && i < 2 * rounds; i++) {
    u32 &early = column(i), &late = column(4 * (rounds - i / 4) + i % 4);
    const u32 moved = early;
    early = late, late = moved;
  }
  for (int i = 4; i < 4 * rounds; i++)
    column(i) = rotate_column(decrypt ? unmix(column(i)) : column(i), 2);
  for (int i = 0; i < 4; i++) column(4 * MOST_ROUNDS + i) = column(4 * rounds + i);
}

}  // namespace aes
