// Inverts the top of a panel that should have a pivot in every column, for dense.py.
//
// A thread keeps 32 bytes of a row in registers, and a row's threads are neighbours. No row moves.
// The columns go one after another, with two barriers each, so latency bounds the speed.
#include "arithmetic/fields.cuh"
#include "chunk.cuh"
#include "threads.cuh"

namespace dense {

constexpr int WORDS = 8, MOST_THREADS = 1024;

// What the threads of a block share. A row has PARTS of them.
template <class Field, int PARTS>
class PivotRow {
 public:
  using Elements = Packing<Field::BITS>;

  // The first row whose `entry` is not zero becomes the pivot's. Returns that entry, or zero.
  FW_INLINE u32 choose(u32 entry, bool& is_own) {
    const int warp = threadIdx.x / WARP, first = __ffs(__ballot_sync(ALL_LANES, entry) | 1u << 31);
    if (lane() == first - 1) offers_[warp] = entry;
    __syncthreads();
    const u32 offer = lane() < blockDim.x / WARP ? offers_[lane()] : 0;
    const int winner = __ffs(__ballot_sync(ALL_LANES, offer) | 1u << 31) - 1;
    is_own = warp == winner && lane() / PARTS == (first - 1) / PARTS;
    return from_lane(offer, winner);
  }

  // Scales the pivot's row, whose threads give their words and get them back.
  //
  // To invert in place, the leading one becomes the scale, and adding a one to the operand cancels
  // the other rows' old entries in this column.
  FW_INLINE void scale(const Field& field, u32 value, int column, bool is_own, Chunk<WORDS>& own) {
    if (__any_sync(ALL_LANES, is_own)) {
      if (is_own) parts_[lane() % PARTS] = own;
      const auto factor = field.factor(field.invert(value));
      __syncwarp();
      FW_UNROLL
      for (int first = 0; first < PARTS * WORDS; first += WARP) {
        const int i = first + lane();
        if (i >= PARTS * WORDS) break;
        const u32 one = Elements::unit(i, column);
        u32& word = parts_[i / WORDS].word[i % WORDS];
        word = field.times(factor, field.operand(word ^ (value ^ 1) * one));
        operands_[i / WORDS].of_word[i % WORDS] = field.operand(field.add(word, one));
      }
    }
    __syncthreads();
    if (is_own) own = parts_[lane() % PARTS];
  }

  FW_INLINE void subtract(const Field& field, const typename Field::Factor& factor,
                          Chunk<WORDS>& own) const {
    const Operands operands = operands_[lane() % PARTS];
    FW_UNROLL
    for (int w = 0; w < WORDS; w++)
      own.word[w] = field.subtract(own.word[w], field.times(factor, operands.of_word[w]));
  }

 private:
  struct alignas(16) Operands {
    typename Field::Operand of_word[WORDS];
    u32 to_other_banks[4];
  };

  u32 offers_[WARP];
  Chunk<WORDS> parts_[PARTS];
  Operands operands_[PARTS];
};

// Some of the panel's rows make the square S. `inverse` gets
// S^-1, and one is subtracted from S's diagonal. `moves` gets the targets and sources with which
// rows::permute brings S to the top. `leading` gets each pivot's value, up to a zero if one is
// missing; the rest then means nothing.
template <class Field, int PARTS>
__global__ void __launch_bounds__(MOST_THREADS, 1)
    invert(Window inverse, i64* moves, u32* leading, Window panel, Field constants) {
  using Elements = Packing<Field::BITS>;
  constexpr int PER_WORD = Elements::PER_WORD, NONE = -1;
  __shared__ PivotRow<Field, PARTS> pivot_row;
  __shared__ bool is_spare[MOST_THREADS / PARTS];
  const Field field = constants.cached();
  const int height = panel.rows, width = Elements::elements_in(panel.columns);
  const int row = threadIdx.x / PARTS, part = threadIdx.x % PARTS, at = part * Chunk<WORDS>::BYTES;
  Chunk<WORDS> own = Chunk<WORDS>::load(panel.row(row), row < height ? panel.columns : 0, at);
  if (!part && row < height) moves[row] = moves[height + row] = row;

  int place = NONE;
  FW_NO_UNROLL
  for (int holder = 0; holder < PARTS; holder++) {
    FW_UNROLL
    for (int w = 0; w < WORDS; w++) {
      FW_NO_UNROLL
      for (int i = 0; i < PER_WORD; i++) {
        const int column = (holder * WORDS + w) * PER_WORD + i;
        if (column >= width) break;
        u32 entry = own.word[w] >> i * Field::BITS & Elements::MASK;
        if (PARTS > 1) entry = from_lane(entry, lane() - part + holder);
        bool is_own;
        const u32 value = pivot_row.choose(place == NONE ? entry : 0, is_own);
        if (!threadIdx.x) leading[column] = value;
        if (!value) return;
        if (is_own) place = column;
        const auto factor = field.factor(is_own ? 0 : entry);
        pivot_row.scale(field, value, column, is_own, own);
        pivot_row.subtract(field, factor, own);
      }
    }
  }

  if (!part) is_spare[row] = place == NONE;
  __syncthreads();
  if (row >= height) return;
  if (place == NONE) {
    place = width;
    for (int i = 0; i < row; i++) place += is_spare[i];
  } else {
    own.store(inverse.row(place), inverse.columns, at);
    if (const int i = place / PER_WORD; !part) {
      const u32 word = Chunk<1>::load(panel.row(row), panel.columns, 4 * i).word[0];
      Chunk<1>{field.subtract(word, Elements::unit(i, place))}.store(panel.row(row), panel.columns,
                                                                     4 * i);
    }
  }
  if (!part) moves[height + place] = row;
}

}  // namespace dense
