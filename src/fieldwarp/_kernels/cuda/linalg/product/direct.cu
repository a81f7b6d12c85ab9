// Products straight from the operands, in any field: for cards without suitable tensor cores, and
// on all cards for small matrices and short inner dimensions.
//
// A thread makes ROWS rows by WORDS words of C, and neighbours take neighbouring columns, so they
// read B together and share A's factors. The integer units bound the speed, or memory if C has few
// rows.
#include "linalg/arithmetic/fields.cuh"
#include "linalg/product/mode.cuh"
#include "linalg/product/operands.cuh"
#include "threads.cuh"

namespace product {

constexpr int THREADS = 128;

template <class Field, int ROWS, int WORDS>
class Patch {
 public:
  using Elements = WordArray<WordOf<Field>, WORDS>;

  // Rows past the end of A repeat the last one, and are not stored.
  FW_INLINE Patch(const Window& a, i64 top, i64 start) {
    FW_UNROLL
    for (int i = 0; i < ROWS; i++)
      factors_[i] = a.row(smaller(top + i, a.rows - 1)) + start * Field::BITS / 8;
  }

  // Adds the products with B to the first HEIGHT rows, GROUP rows of B at a time, from row k on.
  // With no test in the way, the loads of a group are in flight at once.
  template <int HEIGHT, int GROUP>
  FW_INLINE void multiply(const Field& field, const Window& b, i64 left, int& k) {
    Loader<Field::BITS, Elements::BYTES / 4> loader(b, k, left);
    FW_NO_UNROLL
    for (; k + GROUP <= int(b.rows); k += GROUP) {
      Chunk<Elements::BYTES / 4> chunks[GROUP];
      if (GROUP > 1 && loader.is_aligned(b)) {
        FW_UNROLL
        for (int j = 0; j < GROUP; j++, loader.advance(b.stride))
          chunks[j] = loader.template load<true>();
      } else {
        FW_UNROLL
        for (int j = 0; j < GROUP; j++, loader.advance(b.stride))
          chunks[j] = loader.template load<false>();
      }
      FW_UNROLL
      for (int j = 0; j < GROUP; j++)
        add_row<HEIGHT>(field, u32(k) / GROUP * GROUP + j, chunks[j].word);
    }
  }

  // Calls take(row, elements) for the first rows. That takes much code, so they move up through one
  // copy of it.
  template <class Take>
  FW_INLINE void for_rows(const Field& field, int rows, Take take) {
    FW_NO_UNROLL
    for (int row = 0; row < rows; row++) {
      Elements totals;
      FW_UNROLL
      for (int w = 0; w < WORDS; w++) totals.word[w] = sums_[0][w].total(field);
      take(row, totals);
      FW_UNROLL
      for (int j = 0; j < (ROWS - 1) * WORDS; j++)
        sums_[j / WORDS][j % WORDS] = sums_[j / WORDS + 1][j % WORDS];
    }
  }

 private:
  template <int HEIGHT>
  FW_INLINE void add_row(const Field& field, u32 k, const u32* words) {
    typename Field::Operand operands[WORDS];
    FW_UNROLL
    for (int w = 0; w < WORDS; w++) {
      const u64 word = Field::BITS > 32 ? u64(words[2 * w + 1]) << 32 | words[2 * w] : words[w];
      operands[w] = ProductSum<Field>::operand(field, word);
    }
    FW_UNROLL
    for (int i = 0; i < HEIGHT; i++) {
      const auto factor = field.factor(Packing<Field::BITS>::element(factors_[i], k));
      FW_UNROLL
      for (int w = 0; w < WORDS; w++) sums_[i][w].add(field, factor, operands[w]);
    }
  }

  const u8* factors_[ROWS];
  ProductSum<Field> sums_[ROWS][WORDS] = {};
};

// Stores a warp's patches, whose rows lie in shared memory, an element for each lane. If each lane
// stored its own unaligned rows, every sector of memory would be written many times over.
//
// A row of C has `width` elements, of which the first lane's patch has those from `first` on. The
// lanes skip the gap that follows each row's end in its last patch.
template <class Stored, int ROWS, class Elements>
FW_INLINE void store_together(const Window& own, const Elements (&staged)[ROWS][WARP], i64 width,
                              i64 first) {
  constexpr u32 EACH = sizeof(Elements) / sizeof(Stored), ALL = EACH * WARP, SCALE = 22;
  // A longer row ends at most once among the patches, just as one of this length does.
  const u32 length = smaller<i64>(width, ALL), behind = length - smaller<i64>(width - first, ALL);
  const u32 gap = -u32(width) % EACH, reciprocal = (1 << SCALE) / length + 1;
  __syncwarp();
  FW_NO_UNROLL
  for (u32 next = lane();; next += WARP) {
    const u32 index = next + ((next + behind) * reciprocal >> SCALE) * gap;
    if (!__any_sync(ALL_LANES, index < ALL)) break;
    const int owner = index / EACH % WARP, at = index % EACH * sizeof(Stored);
    const int height = from_lane(own.rows, owner), rows = index < ALL ? height : 0;
    u8* target = reinterpret_cast<u8*>(word_from_lane(u64(own.data), owner)) + at;
    FW_UNROLL
    for (int row = 0; row < ROWS; row++, target += own.stride)
      if (row < rows)
        *reinterpret_cast<Stored*>(target) = reinterpret_cast<const Stored*>(staged[row])[index];
  }
}

// C has `count` matrices: one for each of the `pieces` of each product, which are `depth` long.
template <class Field, int ROWS, int WORDS>
__global__ void __launch_bounds__(THREADS, WORDS == 1 ? 4 : FW_BLOCKS(3, 2))
    direct(Stack cs, Stack as, Stack bs, i64 count, i64 pieces, i64 depth, Mode mode, Field field) {
  constexpr int BYTES = WORDS * sizeof(WordOf<Field>);
  const i64 across = divide_up(cs.first.columns, BYTES);
  const i64 down = divide_up(cs.first.rows, ROWS), threads = count * down * across;
  if (grid_thread() - lane() >= threads) return;
  // The lanes past the last patch repeat it, and only help to store.
  const i64 thread = smaller(grid_thread(), threads - 1), band = thread / across;
  const i64 matrix = band < down ? 0 : band / down;
  const i64 top = (band - matrix * down) * ROWS, left = (thread - band * across) * BYTES;
  const i64 member = pieces > 1 ? u32(matrix) / u32(pieces) : matrix;
  const i64 start = (matrix - member * pieces) * depth;
  const Window all = bs[member];
  const Window b = {all.row(start), smaller(depth, all.rows - start), all.columns, all.stride};

  Patch<Field, ROWS, WORDS> patch(as[member], top, start);
  constexpr int GROUP = WORDS == 1 || Field::BITS == 1 ? 8 : Field::BITS == 16 ? 1 : 2;
  int k = 0;
  if (ROWS > 2 && cs.first.rows <= ROWS / 2)
    patch.template multiply<ROWS / 2, GROUP>(field, b, left, k);
  else
    patch.template multiply<ROWS, GROUP>(field, b, left, k);
  if constexpr (GROUP > 1) patch.template multiply<ROWS, 1>(field, b, left, k);

  using Elements = typename decltype(patch)::Elements;
  __shared__ Elements staged[THREADS / WARP][ROWS][WARP];
  const Window c = cs[matrix];
  const int rows = grid_thread() < threads ? smaller<i64>(ROWS, c.rows - top) : 0;
  const Window own = {c.row(top) + left, rows, smaller<i64>(BYTES, c.columns - left), c.stride};
  const bool is_aligned = (u64(cs.first.data) | c.stride | c.columns | cs.step) % BYTES == 0;
  patch.for_rows(field, rows, [&](int row, Elements elements) {
    if (mode != ASSIGN) elements = combined(field, mode, c, top + row, left, elements);
    if (is_aligned)
      *reinterpret_cast<Elements*>(own.row(row)) = elements;
    else
      staged[threadIdx.x / WARP][row][lane()] = elements;
  });
  if (is_aligned) return;
  using Stored = StoredOf<Field>;
  store_together<Stored>(own, staged[threadIdx.x / WARP], c.columns / sizeof(Stored),
                         word_from_lane(left, 0) / sizeof(Stored));
}

}  // namespace product
