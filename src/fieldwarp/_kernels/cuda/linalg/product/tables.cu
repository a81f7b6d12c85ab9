// Products over GF(2) for cards without one-bit tensor cores: the method of the Four Russians.
//
// Each byte of a row of A selects one of the 256 sums of eight rows of B. A thread block tabulates
// these for 128 bytes of B's rows, and looks them up for 1,024 rows of A. Shared memory bounds the
// speed, and the integer units are close behind.
#include <ptx/shared_memory.cuh>
#include "linalg/product/mode.cuh"
#include "linalg/product/operands.cuh"
#include "threads.cuh"

namespace product {

constexpr int WARPS = 16, THREADS = WARPS * WARP, OWN_ROWS = 2;
constexpr int ENTRIES = 256, ENTRY_BYTES = 4 * WARP, CHUNKS = ENTRY_BYTES / 16;

// Shared memory holds two tables, one after the other.
FW_INLINE u32 entry_offset(u32 step, u32 entry) {
  return (step % 2 * ENTRIES + entry) * ENTRY_BYTES;
}

// The warps take turns at the tables, MAKERS at a time. A lane makes one word of each entry.
class TableMaker {
 public:
  // Starts to load the rows of B.
  FW_INLINE TableMaker(const Window& b, i64 left, u32 step) : step_(step) {
    if (has_turn()) load_any_chunks<1>(words_, b, 8 * step_, left + 4 * lane());
  }

  FW_INLINE void make(const Window& b) const {
    if (!has_turn()) return;
    u32 of_bit[8];
    FW_UNROLL
    for (int i = 0; i < 8; i++) of_bit[i] = 8 * step_ + i < u32(b.rows) ? words_[i].word[0] : 0;
    const u32 first = threadIdx.x / WARP % MAKERS * OWN_ENTRIES;
    u32* const own = reinterpret_cast<u32*>(dynamic_shared() + entry_offset(step_, first)) + lane();
    u32 sum = 0;
    FW_UNROLL
    for (int i = 0; i < 8; i++) sum ^= first >> i & 1 ? of_bit[i] : 0;
    // In the order of the Gray code, each entry differs from the last by one term.
    FW_UNROLL
    for (int i = 0; i < OWN_ENTRIES; i++) {
      FW_UNROLL
      for (int bit = 0; bit < 8; bit++) sum ^= (i & -i) == 1 << bit ? of_bit[bit] : 0;
      own[(i ^ i / 2) * WARP] = sum;
    }
  }

 private:
  static constexpr int MAKERS = 8, TURNS = WARPS / MAKERS, OWN_ENTRIES = ENTRIES / MAKERS;

  FW_INLINE bool has_turn() const { return step_ % TURNS == threadIdx.x / WARP / MAKERS; }

  const u32 step_;
  Chunk<1> words_[8];
};

// This is one row of C. Its chunks are in an order of the lane's own, so that eight lanes never
// meet in a bank, whichever entries they look up.
class OwnRow {
 public:
  // Loads the next 16 bytes of the row of A.
  FW_INLINE void load(const Window& a, i64 row, i64 at) {
    Chunk<4> chunks[1];
    load_any_chunks<1>(chunks, a, row, at);
    bytes_ = chunks[0];
  }

  FW_INLINE void add_next(u32 step) {
    const u32 offset = entry_offset(step, bytes_.word[0] & 0xFF);
    FW_UNROLL
    for (int i = 0; i < CHUNKS; i++) sums_[i] = sums_[i] ^ chunk(offset, i);
    FW_UNROLL
    for (int w = 0; w < 4; w++)
      bytes_.word[w] = __funnelshift_r(bytes_.word[w], w < 3 ? bytes_.word[w + 1] : 0, 8);
  }

  // Writes the row to the thread's place in shared memory.
  FW_INLINE void stage() const {
    FW_UNROLL
    for (int i = 0; i < CHUNKS; i++) chunk(threadIdx.x * ENTRY_BYTES, i) = sums_[i];
  }

 private:
  static FW_INLINE Chunk<4>& chunk(u32 offset, int i) {
    return *reinterpret_cast<Chunk<4>*>(dynamic_shared() +
                                        ((offset | lane() % CHUNKS * 16) ^ i * 16));
  }

  Chunk<4> sums_[CHUNKS] = {}, bytes_ = {};
};

// C has a matrix for each of the `pieces` of each product, which are `depth` long. That is a
// multiple of 128.
__global__ void __launch_bounds__(THREADS, 1)
    tables(Stack cs, Stack as, Stack bs, i64 pieces, i64 depth, Mode mode) {
  const u32 across = divide_up(cs.first.columns, ENTRY_BYTES);
  const u32 down = divide_up(cs.first.rows, OWN_ROWS * THREADS);
  const u32 matrix = blockIdx.x / across / down;
  const i64 top = i64(blockIdx.x / across % down) * OWN_ROWS * THREADS;
  const i64 left = i64(blockIdx.x % across) * ENTRY_BYTES, start = matrix % u32(pieces) * depth;
  const Window a = as[matrix / u32(pieces)], all = bs[matrix / u32(pieces)];
  const Window b = {all.row(start), smaller(depth, all.rows - start), all.columns, all.stride};

  OwnRow rows[OWN_ROWS];
  const u32 steps = divide_up(b.rows, 8);
  const int height = smaller<i64>(a.rows - top, OWN_ROWS * THREADS);
  FW_NO_UNROLL
  for (u32 next = 0; next <= steps; next++) {
    const TableMaker maker(b, left, next);
    FW_UNROLL
    for (int i = 0; i < OWN_ROWS; i++)
      if (next && i * THREADS + int(threadIdx.x) < height) rows[i].add_next(next - 1);
    if (next % 16 == 0) {
      FW_UNROLL
      for (int i = 0; i < OWN_ROWS; i++)
        rows[i].load(a, top + i * THREADS + threadIdx.x, start / 8 + next);
    }
    maker.make(b);
    __syncthreads();
  }

  FW_UNROLL
  for (int i = 0; i < OWN_ROWS; i++) {
    rows[i].stage();
    __syncthreads();
    FW_NO_UNROLL
    for (u32 j = threadIdx.x; j < THREADS * CHUNKS; j += THREADS)
      deliver(Gf2(), mode, cs[matrix], top + i * THREADS + j / CHUNKS, left + j % CHUNKS * 16,
              reinterpret_cast<const Chunk<4>*>(dynamic_shared())[j]);
    __syncthreads();
  }
}

}  // namespace product
