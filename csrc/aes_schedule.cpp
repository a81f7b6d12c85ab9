#include "aes_schedule.h"

#include <algorithm>
#include <cstring>

#include "shared/gf2m.h"

namespace aes {
namespace {

using gf2m::EACH_BYTE;

constexpr gf2m::Modulus FIELD = {0x11B, 8};

u32 rotate_column(u32 column, int bytes) {
  return column >> 8 * bytes | column << (32 - 8 * bytes);
}

// The S-box on four bytes. Its linear part is a product modulo x^8 + 1.
u32 substitute(u32 column) {
  const u32 inverse = FIELD.invert(column);
  return gf2m::Modulus{0x101, 8}.multiply(inverse, 0x1F * EACH_BYTE) ^ 0x63 * EACH_BYTE;
}

u32 unmix(u32 column) {
  const auto times = [](u32 word, u8 factor) { return FIELD.multiply(word, factor * EACH_BYTE); };
  return times(column, 14) ^ times(rotate_column(column, 1), 11) ^
         times(rotate_column(column, 2), 13) ^ times(rotate_column(column, 3), 9);
}

}  // namespace

void expand_key(const u8* key, int key_bytes, bool decrypt, u32* schedule) {
  const int key_words = key_bytes / 4, rounds = key_words + 6;
  std::memcpy(schedule, key, key_bytes);
  u32 round_constant = 1;
  for (int i = key_words; i < 4 * (rounds + 1); i++) {
    u32 word = schedule[i - 1];
    if (i % key_words == 0) {
      word = substitute(rotate_column(word, 1)) ^ round_constant;
      round_constant = FIELD.times_x(round_constant);
    } else if (key_words == 8 && i % key_words == 4) {
      word = substitute(word);
    }
    schedule[i] = schedule[i - key_words] ^ word;
  }
  if (!decrypt) return;
  for (int early = 0, late = rounds; early < late; early++, late--)
    std::swap_ranges(schedule + 4 * early, schedule + 4 * early + 4, schedule + 4 * late);
  std::transform(schedule + 4, schedule + 4 * rounds, schedule + 4, unmix);
}

}  // namespace aes
