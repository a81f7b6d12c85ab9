// The GF(2^8) product by byte permutations, for every card, and for small or thin shapes on all.
//
// A thread makes ROWS rows by 4 WORDS columns of C, and neighbours take neighbouring columns, so
// they read B together and share A's multipliers. The integer units bound the speed.
#include "chunk.cuh"
#include "gf256_multiplier.cuh"
#include "threads.cuh"

namespace gf256 {

template <int ROWS, int WORDS>
__global__ void __launch_bounds__(128, WORDS == 1 ? 8 : 3)
    portable_product(Window c, Window a, Window b, i64 accumulate,
                     const Multiplier* __restrict__ multipliers) {
  using Elements = Chunk<WORDS>;
  const i64 across = divide_up(c.columns, Elements::BYTES);
  const i64 top = grid_thread() / across * ROWS, left = grid_thread() % across * Elements::BYTES;
  if (top >= c.rows) return;

  const u8* factors[ROWS];  // Rows past the end repeat the last one, and are not stored.
  FW_UNROLL
  for (int i = 0; i < ROWS; i++) factors[i] = a.row(smaller(top + i, a.rows - 1));

  Elements sums[ROWS] = {};
  const auto add_row = [&](i64 k, const Elements& elements) {
    Multiplier by[ROWS];
    FW_UNROLL
    for (int i = 0; i < ROWS; i++) by[i] = multipliers[factors[i][k]];
    FW_UNROLL
    for (int w = 0; w < WORDS; w++) {
      const Digits digits(elements.word[w]);
      FW_UNROLL
      for (int i = 0; i < ROWS; i++) sums[i].word[w] ^= by[i].times(digits);
    }
  };

  // With no test in the way, the loads of several rows are in flight at once.
  constexpr int UNROLLED = WORDS == 1 ? 8 : 2;
  i64 k = 0;
  if (left + Elements::BYTES <= b.columns && (u64(b.data) | b.stride) % alignof(Elements) == 0)
    for (; k + UNROLLED <= b.rows; k += UNROLLED) {
      FW_UNROLL
      for (int j = 0; j < UNROLLED; j++)
        add_row(k + j, *reinterpret_cast<const Elements*>(b.row(k + j) + left));
    }
  FW_NO_UNROLL
  for (; k < b.rows; k++) add_row(k, Elements::load(b.row(k), b.columns, left));

  FW_UNROLL
  for (int i = 0; i < ROWS; i++) {
    if (top + i >= c.rows) break;
    if (accumulate) sums[i] = sums[i] ^ Elements::load(c.row(top + i), c.columns, left);
    sums[i].store(c.row(top + i), c.columns, left);
  }
}

}  // namespace gf256
