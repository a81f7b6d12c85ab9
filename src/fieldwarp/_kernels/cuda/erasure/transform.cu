// Shards from other shards by the additive FFT, in the steps of _backends/additive_fft.py.
//
// A launch is one pass over a room, which has a row for each point of some blocks and a column for
// each cell of 64 bytes. A thread block takes a tile of 512 cells through up to eight levels in
// shared memory, one butterfly to a thread at a time. The first pass reads the sources, the first
// pass of the evaluation couples, and the last one writes the targets. In the room, each two
// columns lie together, row after row.
//
// The integer units bound the speed.
#include <ptx/shared_memory.cuh>
#include "chunk.cuh"
#include "erasure/cells.cuh"
#include "erasure/shard.cuh"
#include "erasure/staged.cuh"
#include "threads.cuh"

namespace erasure {

constexpr int TILE_BITS = 9, TILE = 1 << TILE_BITS, THREADS = 128;
using Quarter = Chunk<4>;

// Moves a cell whose quarters lie so far apart.
FW_INLINE Cell load_cell(const Quarter* first, int apart) {
  Cell cell;
  FW_UNROLL
  for (int q = 0; q < 4; q++) {
    const Quarter quarter = first[q * apart];
    FW_UNROLL
    for (int i = 0; i < 4; i++) cell[4 * q + i] = quarter.word[i];
  }
  return cell;
}

FW_INLINE Quarter quarter_of(Cell cell, int q) {
  return {{cell[4 * q], cell[4 * q + 1], cell[4 * q + 2], cell[4 * q + 3]}};
}

FW_INLINE void store_cell(Quarter* first, int apart, const Cell& cell) {
  FW_UNROLL
  for (int q = 0; q < 4; q++) first[q * apart] = quarter_of(cell, q);
}

// A tile lies in shared memory row by row. Its cells are shuffled so that those of eight
// neighbouring butterflies are in different banks, at every level.
FW_INLINE Quarter* in_tile(int cell) {
  return reinterpret_cast<Quarter*>(dynamic_shared()) + (cell ^ (cell >> 3 & 1) * 6);
}

// The blocks of the sources or of the targets, with their room.
struct Side {
  Quarter* room;
  const Shard* shards;
  const int *starts, *numbers;
  const u16* factors;
  i64 blocks;
};

struct Transform {
  Side sources, targets;
  const Shard* addends;
  const u16 *twiddles, *slopes, *couplings;
  i64 levels, is_wide;
  Shape shape;
  // The rooms hold so many of the shards' cells, from this one on.
  i64 first_column, columns;

  FW_INLINE Quarter* in_room(const Side& side, int row, int column) const {
    return side.room + (column / 2 * (side.blocks << levels) + row) * 8 + column % 2;
  }
};

// The bytes of a cell in every shard.
class Run {
 public:
  FW_INLINE Run(const Transform& job, int column)
      : place_(job.shape.place_of(job.first_column + column, RUN)),
        bytes_(smaller<i64>(job.shape.length - place_.at, RUN)),
        low_bytes_(job.is_wide ? bytes_ / 2 : smaller(bytes_, RUN / 2)) {}

  FW_INLINE Cell load(Shard shard) const {
    Quarter quarters[4];
    if (is_plain(shard)) return load_cell(reinterpret_cast<const Quarter*>(start(shard)), 1);
    FW_UNROLL
    for (int q = 0; q < 4; q++)
      quarters[q] = Quarter::load(shard.stripe(place_.stripe), end_of(q), start_of(q));
    return load_cell(quarters, 1);
  }

  // A last, short run is stored at once. For a whole one, this returns where it belongs.
  FW_INLINE u8* store_if_short(Shard shard, const Cell& cell) const {
    if (bytes_ == RUN) return start(shard);
    FW_UNROLL
    for (int q = 0; q < 4; q++)
      quarter_of(cell, q).store(shard.stripe(place_.stripe), end_of(q), start_of(q));
    return nullptr;
  }

 private:
  FW_INLINE u8* start(Shard shard) const { return shard.stripe(place_.stripe) + place_.at; }
  FW_INLINE bool is_plain(Shard shard) const {
    return bytes_ == RUN && u64(start(shard)) % 16 == 0;
  }
  FW_INLINE i64 start_of(int q) const { return place_.at + q / 2 * low_bytes_ + q % 2 * 16; }
  FW_INLINE i64 end_of(int q) const {
    return low_bytes_ == RUN / 2 || q >= 2 ? place_.at + bytes_ : place_.at + low_bytes_;
  }

  Place place_;
  int bytes_, low_bytes_;
};

FW_INLINE Cell read_source(const Transform& job, int row, int column) {
  const int number = job.sources.numbers[row];
  if (number < 0) return {};
  Cell cell = Run(job, column).load(job.sources.shards[number]);
  cell.transpose();
  if (job.is_wide) cell.convert<true>();
  cell.scale(job.sources.factors[row]);
  return cell;
}

// Turns a cell into a target's bytes. Returns where they are still to be stored, if anywhere.
FW_INLINE u8* finish_target(const Transform& job, int row, int column, Cell& cell) {
  const int number = job.targets.numbers[row];
  if (number < 0) return nullptr;
  cell.scale(job.targets.factors[row]);
  if (job.is_wide) cell.convert<false>();
  cell.transpose();
  const Run run(job, column);
  if (job.addends) cell ^= run.load(job.addends[number]);
  return run.store_if_short(job.targets.shards[number], cell);
}

// Stores the cells of a warp, eight at a time. They are staged where they were in the tile.
FW_INLINE void store_runs(u8* to, const Cell& cell, Quarter* stage) {
  if (!__any_sync(ALL_LANES, to != nullptr)) return;
  __syncwarp();
  store_cell(stage + lane() / 8 * TILE + lane() % 8 * 4, 1, cell);
  __syncwarp();
  FW_NO_UNROLL
  for (int i = 0; i < 4; i++) {
    const u64 run = word_from_lane(u64(to), 8 * i + lane() / 4);
    store_pieces(reinterpret_cast<u8*>(run + lane() % 4 * Quarter::BYTES), run ? Quarter::BYTES : 0,
                 stage + i * TILE + lane());
  }
}

// Returns a coefficient of a block of targets, from those of all blocks of sources.
FW_INLINE Cell couple(const Transform& job, int row, int column) {
  const int levels = job.levels, blocks = job.sources.blocks, own = row & (1 << levels) - 1;
  const u16* const couplings = job.couplings + (row >> levels) * i64(blocks);
  Cell sum = {};
  FW_NO_UNROLL
  for (int p = 0; p < blocks; p++) {
    // A coupling has one term, and a derivative one for each bit that the row lacks.
    const u32 coupling = couplings[p];
    FW_NO_UNROLL
    for (u32 bits = coupling ? 1 : own ^ (1 << levels) - 1; bits; bits &= bits - 1) {
      const int level = __ffs(bits) - 1, term = (p << levels) + own + (coupling ? 0 : 1 << level);
      const Cell cell = load_cell(job.in_room(job.sources, term, column), 2);
      const u32 factor = coupling ? coupling : job.slopes[level];
      if (factor == 1)
        sum ^= cell;
      else
        sum.add_product(factor, cell);
    }
  }
  return sum;
}

// The pass takes the levels from `bottom` up to `top`: upwards if it INTERPOLATES, and else down.
template <bool INTERPOLATES>
__global__ void __launch_bounds__(THREADS, FW_BLOCKS(5, 4))
    take_levels(const __grid_constant__ Transform job, i64 bottom_level, i64 top_level) {
  const Side& side = INTERPOLATES ? job.sources : job.targets;
  const int levels = job.levels, bottom = bottom_level, top = top_level;
  const int column_bits = TILE_BITS - (top - bottom);
  const bool couples = !INTERPOLATES && top == levels;

  // Tiles that couple read each other's terms, so those of a column run together. Otherwise those
  // of a row do, which reach the same pages of the shards.
  const u32 down = side.blocks << levels >> (top - bottom), across = gridDim.x / down;
  const int tile = couples ? blockIdx.x % down : blockIdx.x / across;
  const int first_column = (couples ? blockIdx.x / down : blockIdx.x % across) << column_bits;
  const int first_row = (tile >> bottom << top) + (tile & (1 << bottom) - 1);
  const auto row_of = [=](int cell) { return first_row + (cell >> column_bits << bottom); };
  const auto column_of = [=](int cell) { return first_column + (cell & (1 << column_bits) - 1); };

  FW_NO_UNROLL
  for (int i = threadIdx.x; i < TILE; i += THREADS) {
    const int row = row_of(i), column = column_of(i);
    if (column >= job.columns) continue;
    store_cell(in_tile(i), TILE,
               INTERPOLATES && !bottom ? read_source(job, row, column)
               : couples               ? couple(job, row, column)
                                       : load_cell(job.in_room(side, row, column), 2));
  }
  __syncthreads();

  const u16* const twiddles = job.twiddles + side.starts[first_row >> levels];
  FW_NO_UNROLL
  for (int step = 0; step < top - bottom; step++) {
    const int level = INTERPOLATES ? bottom + step : top - 1 - step;
    const int apart = 1 << (level - bottom + column_bits);
    FW_NO_UNROLL
    for (int i = threadIdx.x; i < TILE / 2; i += THREADS) {
      const int first = i + (i & -apart), second = first + apart;
      if (column_of(first) >= job.columns) continue;
      const u32 twiddle = twiddles[(row_of(second) & (1 << levels) - 1) >> level << level];
      Cell a = load_cell(in_tile(first), TILE), b = load_cell(in_tile(second), TILE);
      if (INTERPOLATES) b ^= a;
      if (twiddle) a.add_product(twiddle, b);
      if (!INTERPOLATES) b ^= a;
      store_cell(in_tile(first), TILE, a), store_cell(in_tile(second), TILE, b);
    }
    __syncthreads();
  }

  FW_NO_UNROLL
  for (int i = threadIdx.x; i < TILE; i += THREADS) {
    const int row = row_of(i), column = column_of(i);
    const bool is_inside = column < job.columns;
    Cell cell = load_cell(in_tile(i), TILE);
    if (!INTERPOLATES && !bottom) {
      u8* const to = is_inside ? finish_target(job, row, column, cell) : nullptr;
      store_runs(to, cell, in_tile(i - lane()));
    } else if (is_inside) {
      store_cell(job.in_room(side, row, column), 2, cell);
    }
  }
}

}  // namespace erasure
