// AES in ECB and CTR mode on a contiguous buffer. Each multiprocessor runs one thread block, and a
// thread handles 16 bytes at a time. Shared-memory look-ups bound the speed: a round needs 16, and
// a multiprocessor serves 32 per clock.
//
// `Keys` is a `Schedule` from the host, or the `Schedules` of one key that was expanded on the
// card.
#include "aes/run.cuh"
#include "shared/uniform.h"

namespace aes {

template <bool DECRYPT, class Keys>
__global__ void __launch_bounds__(Keys::BLOCK_SIZE, 1)
    ecb(u8* out, const u8* in, i64 size, const u32* table, const __grid_constant__ Keys given) {
  const Rounds<DECRYPT> rounds(table);
  const Schedule& keys = given[0];
  for (i64 at = grid_thread() * Block::BYTES; at < size; at += grid_threads() * Block::BYTES)
    rounds.cipher(Block::load(in, size, at), keys).store(out, size, at);
}

// The data begins `skip` bytes into the keystream of the counter `first`. With a key in memory,
// there is a counter too, which is added to that. If `in` is null, the result is the keystream
// itself. A warp takes one Run at a time.
template <class Keys>
__global__ void __launch_bounds__(Keys::BLOCK_SIZE, 1)
    ctr(u8* out, const u8* in, i64 size, const u32* table, const __grid_constant__ Keys given,
        Number first, i64 skip, const u8* counter_in_memory) {
  const Rounds<false> rounds(table);
  const Schedule& keys = given[0];
  if constexpr (Keys::IN_MEMORY) first = first.plus(load_counter(counter_in_memory));
  align(first, skip, Run::BLOCKS);
  const i64 runs = divide_up(skip + size, Run::BYTES);
  for (i64 index = spread_warp(); index < runs; index += grid_warps()) {
    const Run run(rounds, keys, first.plus(index * Run::BLOCKS).block());
    FW_NO_UNROLL
    for (u32 turn = 0; turn < Run::BLOCKS; turn += WARP) {
      const u32 last = turn + lane();
      const i64 at = index * Run::BYTES + last * Block::BYTES - skip;
      const Block data = in ? Block::load(in, size, at) : Block{};
      (data ^ run.stream(rounds, keys, last)).store(out, size, at);
    }
  }
}

// Makes one random integer of `width` bytes from each block of a keystream.
FW_ON_DEMAND
__global__ void integers(u8* out, const Block* draws, i64 count, i64 width, u64 low, u64 most) {
  if (const i64 index = grid_thread(); index < count)
    uniform::store(out + index * width, width, Block(draws[index]).word, low, most);
}

}  // namespace aes
