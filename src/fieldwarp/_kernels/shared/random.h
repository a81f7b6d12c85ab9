// Uniform words below a bound, of which any can be made without those before it. The bits are those
// of Philox4x64-10, by Salmon, Moraes, Dror and Shaw, for the counters from zero on. That generator
// is not cryptographic.
//
// If the bound is a power of two, the words are those bits under a mask. Otherwise each 128 of them
// are a fraction, whose first digits in the base of the bound give 8 bytes of words, or 16 if half
// a word would hold a digit. All their values are then equally likely to within one part in 2^64.
#pragma once
#include "shared/base.h"

namespace random_words {

// The words are made in blocks of this many bytes.
constexpr int BLOCK = 32;

struct Block {
  u64 part[4];
};

struct Wide {
  u64 low, high;
};

FW_INLINE Wide product(u64 a, u64 b) {
#ifdef __CUDA_ARCH__
  return {a * b, __umul64hi(a, b)};
#else
  const auto whole = static_cast<unsigned __int128>(a) * b;
  return {u64(whole), u64(whole >> 64)};
#endif
}

// Words of one byte have a bound that is a power of two, and those of more than two have not.
struct Source {
  u64 key[2], bound, word_bytes;

  FW_INLINE Block block(u64 index) const {
    if (!(bound & (bound - 1))) return masked(philox(index));
    if (word_bytes == 2) return digits<2>(index);
    return word_bytes == 4 ? digits<4>(index) : digits<8>(index);
  }

 private:
  FW_INLINE Block philox(u64 counter) const {
    constexpr u64 MULTIPLIERS[] = {0xD2E7470EE14C6C93, 0xCA5A826395121157};
    constexpr u64 KEY_STEPS[] = {0x9E3779B97F4A7C15, 0xBB67AE8584CAA73B};
    Block state = {{counter}};
    FW_UNROLL
    for (int round = 0; round < 10; round++) {
      const Wide first = product(state.part[0], MULTIPLIERS[0]);
      const Wide second = product(state.part[2], MULTIPLIERS[1]);
      state = {{second.high ^ (state.part[1] ^ (key[0] + round * KEY_STEPS[0])), second.low,
                first.high ^ (state.part[3] ^ (key[1] + round * KEY_STEPS[1])), first.low}};
    }
    return state;
  }

  FW_INLINE Block masked(Block bits) const {
    const u64 ones = word_bytes == 1 ? ~0ull / 0xFF : ~0ull / 0xFFFF;
    FW_UNROLL
    for (u64& part : bits.part) part &= (bound - 1) * ones;
    return bits;
  }

  template <int WORD_BYTES>
  FW_INLINE Block digits(u64 index) const {
    const auto from = [&](Wide& fraction) { return take<WORD_BYTES>(fraction); };
    const bool are_short = !(bound >> 4 * WORD_BYTES);
    const Block bits = philox(are_short ? index : 2 * index);
    Wide a = {bits.part[0], bits.part[1]}, b = {bits.part[2], bits.part[3]};
    if (are_short) return {{from(a), from(a), from(b), from(b)}};
    const Block more = philox(2 * index + 1);
    Wide c = {more.part[0], more.part[1]}, d = {more.part[2], more.part[3]};
    return {{from(a), from(b), from(c), from(d)}};
  }

  // Removes eight bytes of words from a fraction. Each product moves a digit before the point.
  template <int WORD_BYTES>
  FW_INLINE u64 take(Wide& fraction) const {
    u64 words = 0;
    FW_UNROLL
    for (int byte = 0; byte < 8; byte += WORD_BYTES) {
      const Wide lower = product(fraction.low, bound), upper = product(fraction.high, bound);
      fraction = {lower.low, lower.high + upper.low};
      words |= (upper.high + (fraction.high < lower.high)) << 8 * byte;
    }
    return words;
  }
};

}  // namespace random_words
