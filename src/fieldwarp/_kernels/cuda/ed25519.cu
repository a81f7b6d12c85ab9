// Ed25519 base-point multiples, one scalar a thread, and one inversion for a batch of each
// thread's. Field multiplications bound the speed: seven for each window of the scalar.
#include "chunk.cuh"
#include "field25519.cuh"
#include "shared/ed25519.h"
#include "threads.cuh"

namespace ed25519 {

// A warp loads all of a window's entries, spread over its lanes, and each lane takes the one that
// it wants by shuffles. The layout is [window][group of 32 entries][16-byte part][lane].
template <int BITS>
struct ShuffledTable {
  static constexpr int WINDOW_BITS = BITS, GROUPS = (1 << (BITS - 1)) / WARP;
  static constexpr int PARTS = sizeof(Addend) / sizeof(Chunk<4>);
  const Chunk<4>* __restrict__ parts;

  FW_INLINE Addend pick(int window, u32 index) const {
    Words256 kept[3] = {};
    FW_UNROLL
    for (int group = 0; group < GROUPS; group++) {
      const u32 wanted = group == 0 ? ~0u : mask_if_equal(group, index / WARP);
      FW_UNROLL
      for (int part = 0; part < PARTS; part++) {
        const Chunk<4> own = parts[((window * GROUPS + group) * PARTS + part) * WARP + lane()];
        FW_UNROLL
        for (int i = 0; i < 4; i++) {
          u32& word = kept[part / 2].word[part % 2 * 4 + i];
          word = choose(wanted, from_lane(own.word[i], index % WARP), word);
        }
      }
    }
    return {kept[0], kept[1], kept[2]};
  }
};

// `pending` has room for `batch` points of each thread. Threads past the end work on zeros, since
// their warp's shuffles need them.
template <bool SEEDS, int WINDOW_BITS, int THREADS, int BLOCKS_PER_MULTIPROCESSOR>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_MULTIPROCESSOR)
    base_multiples(u8* out, const u8* in, i64 count, const Chunk<4>* table,
                   Pending<Field32>* pending, i64 batch) {
  using Item = Chunk<8>;
  const i64 size = count * Item::BYTES;
  for (i64 first = i64(blockIdx.x) * THREADS; first < count; first += batch * grid_threads()) {
    const auto position = [&](int i) {
      return (first + i * grid_threads() + threadIdx.x) * Item::BYTES;
    };
    const auto scalar = [&](int i) {
      const Item item = Item::load(in, size, position(i));
      Words256 value;
      FW_UNROLL
      for (int w = 0; w < 8; w++) value.word[w] = item.word[w];
      return SEEDS ? secret_scalar(value) : value;
    };
    const auto store = [&](int i, const Words256& point) {
      Item item;
      FW_UNROLL
      for (int w = 0; w < 8; w++) item.word[w] = point.word[w];
      item.store(out, size, position(i));
    };
    const int items = smaller(batch, divide_up(count - first, grid_threads()));
    encode_base_multiples(ShuffledTable<WINDOW_BITS>{table}, items, pending + grid_thread() * batch,
                          scalar, store);
  }
}

}  // namespace ed25519
