// AES in ECB and CTR mode: one thread block a multiprocessor, and 16 bytes a thread at a time.
// Shared-memory look-ups bound the speed: 32 a clock, and 16 a round.
#include "aes_rounds.cuh"

namespace aes {

constexpr int THREADS = 1024;

template <int ROUNDS, bool DECRYPT>
__global__ void __launch_bounds__(THREADS, 1)
    ecb(u8* out, const u8* in, i64 size, const u32* table, const __grid_constant__ Schedule keys) {
  const Rounds<DECRYPT> rounds(table, keys);
  for (i64 at = grid_thread() * Block::BYTES; at < size; at += grid_threads() * Block::BYTES) {
    const Block x = rounds.whiten(Block::load(in, size, at));
    rounds.template finish<1, ROUNDS>(x).store(out, size, at);
  }
}

// The blocks whose counters differ only in their last byte.
constexpr int RUN = 256;

struct Counter {
  u64 low, high;

  FW_INLINE Block plus(u64 steps) const {
    const u64 sum = low + steps, upper = high + (sum < low);
    const auto big_endian = [](u32 word) { return __byte_perm(word, 0, 0x0123); };
    return {{big_endian(upper >> 32), big_endian(upper), big_endian(sum >> 32), big_endian(sum)}};
  }
};

// `first` ends in a zero byte, and the data begins `skip` bytes into its keystream.
//
// A warp takes a run at a time. Within a run, only one look-up of round 1 and four of round 2
// depend on the block, so the other 27 are done once.
template <int ROUNDS>
__global__ void __launch_bounds__(THREADS, 1)
    ctr(u8* out, const u8* in, i64 size, const u32* table, const __grid_constant__ Schedule keys,
        Counter first, i64 skip) {
  const Rounds<false> rounds(table, keys);
  const auto from_column_0 = [&](u32 column) {
    return Block{{rounds.term(column, 0), rounds.term(column, 3), rounds.term(column, 2),
                  rounds.term(column, 1)}};
  };
  const i64 runs = divide_up(skip + size, RUN * Block::BYTES);
  for (i64 run = grid_thread() / WARP; run < runs; run += grid_threads() / WARP) {
    const Block x = rounds.whiten(first.plus(run * RUN)), y = rounds.round(x, 1);
    const u32 common_1 = y.word[0] ^ rounds.term(x.word[3], 3);
    const Block common_2 = rounds.round(y, 2) ^ from_column_0(y.word[0]);
    FW_NO_UNROLL
    for (u32 last_byte = lane(); last_byte < RUN; last_byte += WARP) {
      const i64 at = (run * RUN + last_byte) * Block::BYTES - skip;
      const Block data = Block::load(in, size, at);
      const u32 column_0 = common_1 ^ rounds.term(x.word[3] ^ last_byte << 24, 3);
      const Block stream = rounds.template finish<3, ROUNDS>(common_2 ^ from_column_0(column_0));
      (data ^ stream).store(out, size, at);
    }
  }
}

}  // namespace aes
