// Gauss-Jordan elimination of up to 160 rows of 128 GF(2^8) elements, in one thread block.
//
// A warp keeps ten rows in registers, four elements a lane. For each column, every warp offers one
// of its rows as the pivot, and after a single barrier all take the first offer. The inverse is
// built in place of the pivot columns. Latency bounds the speed: the columns go one after another.
#include "chunk.cuh"
#include "gf256_multiplier.cuh"
#include "threads.cuh"

namespace gf256 {

constexpr int WIDTH = 4 * WARP, WARPS = 16, OWN_ROWS = 10, HEIGHT = WARPS * OWN_ROWS, NONE = -1;

// Rows of the panel; NONE fills the rest. A row's "slot" is its position here.
struct Candidates {
  i64 row[HEIGHT];
};

// Offers alternate between two of these, since a fast warp makes its next while others still read.
struct Offers {
  int slot[WARPS];
  u32 row[WARPS][WARP];  // Scaled to a leading one, which is then replaced by the scale.
};

// The word of this lane that has a one in `column`, and zeros elsewhere.
FW_INLINE u32 unit(int column) { return column / 4 == lane() ? 1u << column % 4 * 8 : 0; }

// Fills slot_of[c] with the slot that holds the pivot of column c, or NONE.
FW_INLINE void eliminate(u32 (&rows)[OWN_ROWS], int columns, const Multiplier* multipliers,
                         int* slot_of) {
  __shared__ Offers both[2];
  const int warp = threadIdx.x / WARP;
  u32 unused = (1 << OWN_ROWS) - 1;
  for (int column = 0; column < columns; column++) {
    Offers& offers = both[column % 2];
    const u32 one = unit(column);
    u32 factors[OWN_ROWS];
    FW_UNROLL
    for (int i = 0; i < OWN_ROWS; i++)
      factors[i] = __byte_perm(from_lane(rows[i], column / 4), 0, 0x4440 | column % 4);

    int offered = NONE;
    if (unused) {
      u32 row = 0, leading = 0;
      FW_UNROLL
      for (int i = OWN_ROWS - 1; i >= 0; i--)
        if (factors[i] && unused >> i & 1)
          offered = warp * OWN_ROWS + i, row = rows[i], leading = factors[i];
      const Multiplier scale = multipliers[multipliers[leading].inverse];
      offers.row[warp][lane()] = scale.times(Digits(row ^ (leading ^ 1) * one));
    }
    if (lane() == 0) offers.slot[warp] = offered;
    __syncthreads();

    const u32 offering = __ballot_sync(ALL_LANES, offers.slot[lane() % WARPS] != NONE);
    if (!offering) continue;
    const int winner = __ffs(offering) - 1;
    const u32 pivot_row = offers.row[winner][lane()];
    // The added one cancels each row's old entry in this column.
    const Digits digits(pivot_row ^ one);
    FW_UNROLL
    for (int i = 0; i < OWN_ROWS; i++) {
      const Multiplier by = multipliers[factors[i]];
      rows[i] ^= by.times(digits);
    }
    if (warp == winner) {
      FW_UNROLL
      for (int i = 0; i < OWN_ROWS; i++)
        if (offered == warp * OWN_ROWS + i) rows[i] = pivot_row;
      unused ^= 1 << offered % OWN_ROWS;
      if (lane() == 0) slot_of[column] = offered;
    }
  }
}

// The three results are those of ReducedBlock in Python. Their rows are WIDTH apart.
struct Results {
  u32 reduced[WIDTH][WARP], annihilator[WIDTH][WARP];
  int slot_of[WIDTH];
};

__global__ void __launch_bounds__(WARPS* WARP, 1)
    reduce_block(Results* results, Window panel, const __grid_constant__ Candidates candidates,
                 const Multiplier* field) {
  __shared__ Multiplier multipliers[256];
  __shared__ u32 block[HEIGHT][WARP];
  __shared__ int slot_of[WIDTH];
  const int warp = threadIdx.x / WARP;
  if (threadIdx.x < 256) multipliers[threadIdx.x] = field[threadIdx.x];
  if (threadIdx.x < WIDTH) slot_of[threadIdx.x] = NONE;
  u32 rows[OWN_ROWS] = {};
  FW_UNROLL
  for (int i = 0; i < OWN_ROWS; i++)
    if (const i64 row = candidates.row[warp * OWN_ROWS + i]; row != NONE)
      rows[i] = Chunk<1>::load(panel.row(row), panel.columns, 4 * lane()).word[0];
  __syncthreads();

  eliminate(rows, panel.columns, multipliers, slot_of);
  FW_UNROLL
  for (int i = 0; i < OWN_ROWS; i++) block[warp * OWN_ROWS + i][lane()] = rows[i];
  __syncthreads();

  if (threadIdx.x < WIDTH) results->slot_of[threadIdx.x] = slot_of[threadIdx.x];
  u32 pivot_bytes = 0;
  FW_UNROLL
  for (int byte = 0; byte < 4; byte++)
    if (slot_of[4 * lane() + byte] != NONE) pivot_bytes |= 0xFFu << 8 * byte;
  constexpr int OWN_COLUMNS = WIDTH / WARPS;
  int rank = 0;
  for (int column = 0; column < warp * OWN_COLUMNS; column++) rank += slot_of[column] != NONE;
  for (int column = warp * OWN_COLUMNS; column < (warp + 1) * OWN_COLUMNS; column++) {
    const int slot = slot_of[column];
    if (slot != NONE) results->reduced[rank++][lane()] = block[slot][lane()];
    results->annihilator[column][lane()] =
        slot == NONE ? unit(column) : block[slot][lane()] & ~pivot_bytes;
  }
}

}  // namespace gf256
