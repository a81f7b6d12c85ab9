// Gauss-Jordan elimination of some rows of a panel, in any field. It finds their pivots, inverts
// the square of those pivots, and can keep that square's triangular factors.
//
// A thread keeps WORDS words of a row in registers, and a row's PARTS threads are neighbours. No
// row moves. The columns go one after another, with two barriers each, so latency bounds the speed.
// A stack's panels lie one below the other, and each has a thread block.
#include "linalg/arithmetic/fields.cuh"
#include "threads.cuh"

namespace panel {

constexpr int NONE = -1;

// The threads of a block share the pivot's row through this.
template <class Field, int PARTS, int WORDS, bool KEEP>
class PivotRow {
 public:
  using Elements = Packing<Field::BITS>;
  using Word = WordOf<Field>;
  using Part = WordArray<Word, WORDS>;

  // Makes the first row whose `entry` is not zero the pivot's. Returns that entry, or zero.
  FW_INLINE Word choose(Word entry, bool& is_own) {
    const int warp = threadIdx.x / WARP;
    const int first = __ffs(__ballot_sync(ALL_LANES, entry != 0) | 1u << 31);
    if (lane() == first - 1) offers_[warp] = entry;
    __syncthreads();
    const Word offer = lane() < blockDim.x / WARP ? offers_[lane()] : 0;
    const int winner = __ffs(__ballot_sync(ALL_LANES, offer != 0) | 1u << 31) - 1;
    is_own = warp == winner && lane() / PARTS == (first - 1) / PARTS;
    return word_from_lane(offer, winner);
  }

  // Scales the pivot's row, whose threads give their words and get them back.
  //
  // To invert in place, the leading one becomes the scale, and adding a one to the operand cancels
  // the other rows' old entries in this column.
  FW_INLINE void scale(const Field& field, Word value, int column, bool is_own, Part& own) {
    if (__any_sync(ALL_LANES, is_own)) {
      if (is_own) parts_[lane() % PARTS] = own;
      const Word inverse = field.invert(value);
      const auto factor = field.factor(inverse);
      if (KEEP && !lane()) inverse_ = inverse;
      __syncwarp();
      FW_UNROLL
      for (int first = 0; first < PARTS * WORDS; first += WARP) {
        const int i = first + lane();
        if (i >= PARTS * WORDS) break;
        const Word one = Elements::unit(i, column);
        Word& word = parts_[i / WORDS].word[i % WORDS];
        word = field.times(factor, field.operand(word ^ (value ^ 1) * one));
        operands_[i / WORDS].of_word[i % WORDS] = field.operand(field.add(word, one));
      }
    }
    __syncthreads();
    if (is_own) own = parts_[lane() % PARTS];
  }

  FW_INLINE void subtract(const Field& field, const typename Field::Factor& factor,
                          Part& own) const {
    const Operands operands = operands_[lane() % PARTS];
    FW_UNROLL
    for (int w = 0; w < WORDS; w++)
      own.word[w] = field.subtract(own.word[w], field.times(factor, operands.of_word[w]));
  }

  // Returns an entry divided by the last pivot.
  FW_INLINE Word multiplier(const Field& field, const typename Field::Factor& entry) const {
    return field.times(entry, field.operand(inverse_));
  }

 private:
  struct alignas(16) Operands {
    typename Field::Operand of_word[WORDS];
    u32 to_other_banks[4];
  };

  Word offers_[WARP];
  Part parts_[PARTS];
  Operands operands_[PARTS];
  Word inverse_;
};

// The kernel looks at `height` rows of the panel: those that `rows` lists, or else the first. Rows
// outside the panel count as zeros. The pivots that they hold make the square S. With
// `subtracts_identity`, one is then subtracted from the diagonal of S, in the panel itself.
struct Source {
  Window panel;
  const i64* rows;
  i64 height, subtracts_identity;
};

// For each column, `rows` gets its pivot's row and `leading` its value, or else NONE and zero.
// `inverse` gets a row of S^-1 in the pivot columns and of the reduced form in the others, or
// zeros. These three, and the source's list, go on with the next thread block's.
struct Pivots {
  i64* rows;
  void* leading;
  Window inverse;
};

// A queue lets panels follow each other without the host, if the source's rows ascend. `later` gets
// those that gave no pivot, and the rows that follow them. `moves` gets the targets and sources
// with which rows::permute brings S to their top. None of this happens if `later` is null.
struct Queue {
  i64 *later, *moves;
};

// With KEEP, there is one thread block, and each pivot column gets its row of L and of U, where S =
// L U. The other rows are left alone. `scratch` has room for two parts of a row for each thread.
struct Factors {
  Window lower, upper;
  void* scratch;
};

template <class Field, int PARTS, int WORDS, int MOST_THREADS, bool KEEP>
__global__ void __launch_bounds__(MOST_THREADS, 1)
    eliminate(Source source, Pivots pivots, Queue queue, Factors factors, Field constants) {
  using Elements = Packing<Field::BITS>;
  using Word = WordOf<Field>;
  using Part = WordArray<Word, WORDS>;
  constexpr int PER_WORD = Elements::PER_WORD;
  __shared__ PivotRow<Field, PARTS, WORDS, KEEP> pivot_row;
  __shared__ i64 row_of[MOST_THREADS / PARTS];
  __shared__ int column_of[MOST_THREADS / PARTS];
  const Field field = constants.cached();
  const Window panel = source.panel, inverse = pivots.inverse;
  const int width = Elements::elements_in(panel.columns), height = source.height;
  const int slot = threadIdx.x / PARTS, part = threadIdx.x % PARTS, at = part * Part::BYTES;
  const u32 number = KEEP ? 0 : blockIdx.x, first = number * width, listed = number * height + slot;
  const i64 row = slot >= height ? NONE : source.rows ? source.rows[listed] : slot;
  Part own = Part::load(panel.row(row), u64(row) < panel.rows ? panel.columns : 0, at);
  if (!part) row_of[slot] = row;
  for (int column = slot; column < width; column += blockDim.x / PARTS) {
    Part{}.store(inverse.row(first + column), inverse.columns, at);
    if (!part) pivots.rows[first + column] = NONE;
  }
  const auto kept = [&](int which) -> Part& {
    return static_cast<Part*>(factors.scratch)[2 * threadIdx.x + which];
  };

  int own_column = NONE;
  FW_NO_UNROLL
  for (int holder = 0; holder < PARTS; holder++) {
    FW_UNROLL
    for (int w = 0; w < WORDS; w++) {
      Word multipliers = 0;
      FW_NO_UNROLL
      for (int i = 0; i < PER_WORD; i++) {
        const int column = (holder * WORDS + w) * PER_WORD + i;
        if (column >= width) break;
        Word entry = own.word[w] >> i * Field::BITS & Elements::MASK;
        if (PARTS > 1) entry = word_from_lane(entry, lane() - part + holder);
        bool is_own;
        const Word value = pivot_row.choose(own_column == NONE ? entry : 0, is_own);
        if (!threadIdx.x) static_cast<StoredOf<Field>*>(pivots.leading)[first + column] = value;
        if (!value) {
          __syncthreads();  // The offers are about to change.
          continue;
        }
        if (is_own) own_column = column;
        if (KEEP && is_own) kept(1) = own;
        const auto factor = field.factor(is_own ? 0 : entry);
        pivot_row.scale(field, value, column, is_own, own);
        if (KEEP && own_column == NONE)
          multipliers |= pivot_row.multiplier(field, factor) << i * Field::BITS;
        pivot_row.subtract(field, factor, own);
      }
      if (KEEP && part == holder) kept(0).word[w] = multipliers;
    }
  }

  if (!part) column_of[slot] = own_column;
  __syncthreads();
  if (slot >= height) return;
  if (own_column != NONE) {
    own.store(inverse.row(first + own_column), inverse.columns, at);
    if (!part) pivots.rows[first + own_column] = row_of[slot];
  }
  if (KEEP && own_column != NONE) {
    FW_NO_UNROLL
    for (int w = 0; w < WORDS; w++) {
      // Before its pivot, the row held the inverse that was growing.
      const int i = part * WORDS + w;
      const Word one = Elements::unit(i, own_column);
      const Word from_pivot = i > own_column / PER_WORD ? ~Word(0) : Word(0) - one;
      const Window lower = factors.lower, upper = factors.upper;
      Elements::store_word(lower.row(own_column), lower.columns, i, kept(0).word[w] | one);
      Elements::store_word(upper.row(own_column), upper.columns, i, kept(1).word[w] & from_pivot);
    }
  }
  if (part) return;
  if (source.subtracts_identity && own_column != NONE) {
    u8* const of_pivot = panel.row(row_of[slot]);
    const int i = own_column / PER_WORD;
    const Word word = Elements::load_word(of_pivot, panel.columns, i);
    Elements::store_word(of_pivot, panel.columns, i,
                         field.subtract(word, Elements::unit(i, own_column)));
  }
  if (!queue.later) return;

  // As unsigned, NONE comes after every column.
  int rank = 0, place = 0;
  for (int i = 0; i < height; i++) {
    rank += column_of[i] != NONE;
    place += u32(column_of[i]) < u32(own_column) || (column_of[i] == own_column && i < slot);
  }
  queue.moves[slot] = slot, queue.moves[height + place] = slot;
  if (own_column == NONE)
    queue.later[place - rank] = row_of[slot];
  else
    queue.later[height - rank + place] = row_of[height - 1] + 1 + place;
}

// Turns the pivots of a panel into the three square matrices of ReducedBlock in Python, one below
// the other. A warp takes each column's rows.
template <class Field>
__global__ void transforms(Window results, Pivots pivots, Field field) {
  using Elements = Packing<Field::BITS>;
  using Word = WordOf<Field>;
  const int width = pivots.inverse.rows, column = grid_thread() / WARP;
  if (column >= width) return;
  u32 place = 0;
  for (int before = lane(); before < column; before += WARP) place += pivots.rows[before] != NONE;
  for (int distance = 1; distance < WARP; distance *= 2)
    place += from_lane(place, lane() ^ distance);

  for (int i = lane(); i * Elements::PER_WORD < width; i += WARP) {
    const auto write = [&](int matrix, int row, Word word) {
      Elements::store_word(results.row(matrix * width + row), results.columns, i, word);
    };
    Word mask = 0;
    for (int c = i * Elements::PER_WORD; c < smaller(width, (i + 1) * Elements::PER_WORD); c++)
      if (pivots.rows[c] != NONE) mask |= Elements::MASK * Elements::unit(i, c);
    const Word one = Elements::unit(i, column);
    Word transform = one;
    if (pivots.rows[column] != NONE) {
      const Word word = Elements::load_word(pivots.inverse.row(column), results.columns, i);
      transform = (word & mask) | (field.subtract(0, word) & ~mask);
      write(1, place, field.subtract(one, transform));
    }
    write(0, column, transform);
    write(2, column, transform & ~mask);
  }
}

}  // namespace panel
