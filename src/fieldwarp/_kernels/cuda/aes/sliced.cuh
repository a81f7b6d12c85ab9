// Bitsliced AES rounds on a thread's eight blocks of a tile, with logic instructions alone.
//
// A word holds one bit of one row of the state: its byte c is column c, with a bit for each block.
// A round takes about 360 instructions, and the logic unit bounds the speed.
#pragma once
#include "aes/rounds.cuh"
#include "aes/sbox.cuh"
#include "aes/tile.cuh"

namespace aes {

// A round key, as four addends to the sums of `Sliced::mix_and_add`: word j of `bit[i]` is bit i of
// addend j, for each column and block.
struct SlicedKey {
  Block bit[8];
};

template <bool DECRYPT>
class Sliced {
 public:
  FW_INLINE explicit Sliced(const Tile& tile) {
    FW_UNROLL
    for (int i = 0; i < 32; i++) word(i) = tile.row[i % 8].word[i / 8];
    transpose();
  }

  FW_INLINE Tile tile() {
    transpose();
    return Tile::from(
        [&](int i) { return Block{{word(i), word(8 + i), word(16 + i), word(24 + i)}}; });
  }

  // Runs SubBytes and ShiftRows, or their inverses.
  FW_INLINE void substitute_and_shift() {
    FW_UNROLL
    for (int r = 0; r < 4; r++) {
      DECRYPT ? substitute_by<InverseSBox>(x_[r].bit) : substitute_by<SBox>(x_[r].bit);
      FW_UNROLL
      for (u32& word : x_[r].bit) word = __funnelshift_r(word, word, 8 * (DECRYPT ? 4 - r : r));
    }
  }

  // Runs MixColumns or its inverse, and AddRoundKey. Four of the sums on the way would have only
  // two terms, so the key costs no instructions of its own.
  FW_INLINE void mix_and_add(const SlicedKey& key) {
    const SlicedKey loaded = key;
    const auto k = [&](int j) { return Row::from([&](int i) { return loaded.bit[i].word[j]; }); };
    if constexpr (DECRYPT) {
      // If z is 1 plus a rotation of the rows, then z^4 is zero, and MixColumns multiplies by
      // 1 + 2 z + z^3. This divides by that, one power of z at a time. Row 0 is that of z^3.
      const Row even = sum(x_[0], x_[2], k(0)), z0 = sum(even, x_[1], x_[3]);
      const Row z1 = doubled_sum(z0, even, k(1)), z2 = doubled_sum(z1, x_[0], x_[1]);
      x_[0] = doubled_sum(z2, x_[0], z0);
      x_[1] = sum(x_[0], z2, k(2)), x_[2] = sum(x_[0], z1, k(3)), x_[3] = sum(x_[2], z0, z2);
    } else {
      // Row r becomes 2 (x[r] + x[r + 1]) + x[r + 1] + (x[r + 2] + x[r + 3]).
      Row pair[4];
      FW_UNROLL
      for (int r = 0; r < 4; r++) pair[r] = sum(x_[r], x_[(r + 1) % 4], k(r));
      const Row next[] = {x_[1], x_[2], x_[3], x_[0]};
      FW_UNROLL
      for (int r = 0; r < 4; r++) x_[r] = doubled_sum(pair[r], next[r], pair[(r + 2) % 4]);
    }
  }

  // Returns one word of a key for `mix_and_add`. What its four addends add to a column is a matrix
  // over GF(2^8), and the factors are the rows of that matrix's inverse.
  static FW_INLINE u32 key_word(const Block& key, int bit, int addend) {
    const Block rows = DECRYPT ? Block{{0xF7F700F6, 0x7979007A, 0xF6F601F7, 0x7B7A007A}}
                               : Block{{0x005200A4, 0x5200A400, 0x00A40052, 0xA4005200}};
    u32 factors = 0, word = 0;
    FW_UNROLL
    for (int j = 0; j < 4; j++)
      if (j == addend) factors = rows.word[j];
    FW_UNROLL
    for (int c = 0; c < 4; c++) {
      const u32 terms = field().multiply(key.word[c], factors) >> bit & gf2m::EACH_BYTE;
      word |= __popc(terms) % 2 * 0xFFu << 8 * c;
    }
    return word;
  }

 private:
  struct Row {
    u32 bit[8];

    template <class Bit>
    static FW_INLINE Row from(Bit of) {
      return {{of(0), of(1), of(2), of(3), of(4), of(5), of(6), of(7)}};
    }
  };

  static FW_INLINE Row sum(const Row& a, const Row& b, const Row& c) {
    return Row::from([&](int i) { return sum_of(a.bit[i], b.bit[i], c.bit[i]); });
  }

  // Returns 2 a + b + c.
  static FW_INLINE Row doubled_sum(const Row& a, const Row& b, const Row& c) {
    return Row::from([&](int i) {
      const u32 bit = sum_of(a.bit[(i + 7) % 8], b.bit[i], c.bit[i]);
      return i && field().polynomial >> i & 1 ? bit ^ a.bit[7] : bit;
    });
  }

  FW_INLINE u32& word(int i) { return x_[i / 8].bit[i % 8]; }

  // Transposes the words as a matrix of 32 x 32 bits.
  FW_INLINE void transpose() {
    FW_UNROLL
    for (int distance = 1; distance < 32; distance *= 2) {
      FW_UNROLL
      for (int i = 0; i < 32; i++)
        if (!(i & distance)) exchange(word(i), word(i | distance), distance);
    }
  }

  // Exchanges the odd groups of `bits` bits in `a` with the even ones in `b`.
  static FW_INLINE void exchange(u32& a, u32& b, int bits) {
    constexpr int SELECT = 0xE4;
    const u32 even = ~0u / ((1u << bits) + 1), old = a;
    if (bits < 8) {
      a = gate<SELECT>(old, b << bits, even), b = gate<SELECT>(old >> bits, b, even);
    } else {
      a = __byte_perm(old, b, bits == 8 ? 0x6240 : 0x5410);
      b = __byte_perm(old, b, bits == 8 ? 0x7351 : 0x7632);
    }
  }

  Row x_[4];
};

}  // namespace aes
