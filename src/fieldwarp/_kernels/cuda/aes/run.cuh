// The keystream of a run: 256 counter blocks that differ only in their last byte. Only one look-up
// of round 1 and four of round 2 depend on that byte, so the other 27 are done once for the run.
#pragma once
#include "aes/rounds.cuh"

namespace aes {

class Run {
 public:
  static constexpr int BLOCKS = 256, BYTES = BLOCKS * Block::BYTES;

  // Precomputes the first two rounds of the run that contains `counter`.
  template <class Tables>
  FW_INLINE Run(const Tables& rounds, const Schedule& keys, const Block& counter) {
    const Block x = counter ^ keys.key[0], y = rounds.round(x, keys.key[1]);
    after_1_ = y.word[0] ^ rounds.term(x.word[3], 3);
    after_2_ = rounds.round(y, keys.key[2]) ^ from_column_0(rounds, y.word[0]);
  }

  // Returns what the low byte of `last` adds to the state after round 2, as a counter's last byte.
  // Of the other bytes, only numbers 0, 5 and 10 have a part in that.
  template <class Tables>
  FW_INLINE Block of_last(const Tables& rounds, const Schedule& keys, u32 last) const {
    return from_column_0(rounds, after_1_ ^ rounds.term(keys.key[0].word[3] ^ last << 24, 3));
  }

  // Returns the rest of that state.
  FW_INLINE Block of_others() const { return after_2_; }

  // Returns the keystream block of the counter that ends in the low byte of `last`.
  FW_INLINE Block stream(const Rounds<false>& rounds, const Schedule& keys, u32 last) const {
    return rounds.finish<3>(of_others() ^ of_last(rounds, keys, last), keys);
  }

  // Returns `other` if the mask is set, and otherwise this run, without a branch.
  FW_INLINE Run unless(u32 mask, Run other) const {
    other.after_1_ = ::choose(mask, other.after_1_, after_1_);
    other.after_2_ = choose(mask, other.after_2_, after_2_);
    return other;
  }

 private:
  template <class Tables>
  static FW_INLINE Block from_column_0(const Tables& rounds, u32 column) {
    return {{rounds.term(column, 0), rounds.term(column, 3), rounds.term(column, 2),
             rounds.term(column, 1)}};
  }

  // Column 0 after round 1, and the state after round 2, without what the last byte adds to them.
  u32 after_1_;
  Block after_2_;
};

FW_INLINE Number load_counter(const u8* at) {
  const Block x = Block::load(at, Block::BYTES, 0);
  const auto half = [&](int i) {
    return gf128::joined(big_endian(x.word[i + 1]), big_endian(x.word[i]));
  };
  return {half(2), half(0)};
}

// Rounds a keystream's first counter down to a multiple of `blocks`, which is a power of two, and
// adds the difference to the bytes to skip.
FW_INLINE void align(Number& first, i64& skip, u32 blocks) {
  skip += first.low % blocks * Block::BYTES;
  first.low -= first.low % blocks;
}

}  // namespace aes
