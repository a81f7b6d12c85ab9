// Products in which one factor has few lines: a few rows of A, or a few columns of B. The other
// factor goes from memory to the tensor cores in one pass, as convolutions.cuh explains.
//
// A warp multiplies 64 lines of the large factor with a few of the small one, over one piece of
// the inner dimension. In each step, lane 4 r + q loads bytes 16 q to 16 q + 15 of lines 8 r to
// 8 r + 7. The small factor comes from gather.cu, and its zeros cancel whatever lies past the ends
// of the large one. Memory bounds the speed, and from about ten lines on the tensor cores do.
//
// A large factor of few lines is folded: the warp's other lines take the next steps of the same
// ones. Each of those steps of the small factor counts as a word, and makes a piece of its own.
#include <ptx/ampere.cuh>
#include "linalg/product/convolutions.cuh"
#include "linalg/product/mode.cuh"

namespace product {

constexpr int WARPS = 4, WARP_LINES = 8 * OWN_LINES, STEP_BYTES = 64, MOST_OCTETS = 4;

// Each of `count` matrices of C is one of the `pieces` of a product, which have so many `steps`.
struct ThinJob {
  Stack c, large, small;
  u32 count, pieces, steps;
  u32 tiles, bands;  // So many warps cover the lines of the large factor, and of the small one.
  u32 of_columns;    // The large factor is B.
  // A line has so many `words`, whose lines of the small factor lie `word_bytes` apart.
  u32 words, word_bytes;
  u32 folds, fold_lines;  // Their product is WARP_LINES.
  Mode mode;
};

struct ThinWeights {
  u64 of_count[MOST_OCTETS][8];
};

// Count 4 l + 2 h + i of lane 4 d + q is coefficient d + 8 h of line l of the lanes 4 (2 q + i) on.
using Group = u32[4 * OWN_LINES];

// Adds the dot products of two words of each line with shifted ones, over each four lanes. Without
// tensor cores, the lanes hand their words round and compute the same counts, or their parities.
template <bool OF_BYTES, bool ON_TENSOR_CORES>
FW_INLINE void add_products(Group& counts, const Words& first, const Words& second, Shifted x) {
  const u32 shifted[] = {x.first, x.first_above, x.second, x.second_above};
  if constexpr (ON_TENSOR_CORES) {
    FW_UNROLL
    for (int l = 0; l < OWN_LINES; l++) {
      const u32 line[] = {first[l], second[l]};
      add_tile_product<OF_BYTES>(counts + 4 * l, shifted, line);
    }
  } else {
    const auto dot = [](u32 a, u32 b, u32 sum) {
      return OF_BYTES ? __dp4a(a, b, sum) : sum ^ (a & b);
    };
    FW_NO_UNROLL
    for (int q = 0; q < 4; q++) {
      u32 theirs[4];
      FW_UNROLL
      for (int w = 0; w < 4; w++) theirs[w] = from_lane(shifted[w], lane() / 4 * 4 + q);
      FW_UNROLL
      for (int j = 0; j < 2 * OWN_LINES; j++) {
        const int l = j / 2, i = j % 2, source = lane() % 4 * 8 + 4 * i + q;
        const u32 a = from_lane(first[l], source), b = from_lane(second[l], source);
        FW_UNROLL
        for (int h = 0; h < 2; h++) {
          u32& count = counts[4 * l + 2 * h + i];
          count = dot(a, theirs[h], dot(b, theirs[2 + h], count));
        }
      }
    }
  }
}

// Hands a warp's counts from lane to lane, so that each has all of an octet for two lines.
class Exchange {
 public:
  FW_INLINE Exchange() {
    __shared__ u32 all[WARPS][8][STRIDE];
    counts_ = all[threadIdx.x / WARP];
  }

  // Only constants can index registers, so all octets are compared with the one that is wanted.
  template <int GROUPS>
  FW_INLINE void offer(const Group (&groups)[GROUPS], int wanted) {
    __syncwarp();
    FW_UNROLL
    for (int octet = 0; octet < 2 * GROUPS; octet++) {
      if (octet != wanted) continue;
      FW_UNROLL
      for (int i = 0; i < 2 * OWN_LINES; i++)
        counts_[own_coefficient()][(lane() % 4 * 2 + i % 2) * OWN_LINES + i / 2] =
            groups[octet / 2][i / 2 * 4 + octet % 2 * 2 + i % 2];
    }
    __syncwarp();
  }

  FW_INLINE u32 count(int coefficient, int half) const {
    return counts_[coefficient][half * WARP + lane()];
  }

 private:
  static constexpr int STRIDE = WARP_LINES + 1;  // This spreads the lanes over the banks.
  u32 (*counts_)[STRIDE];
};

// This is a warp's part of a job: FEW words of the result for each of its lines, or fewer at the
// end.
template <int FEW>
struct Share {
  u32 matrix, first_word;
  int words;
  i64 first_line;

  FW_INLINE explicit Share(const ThinJob& job) {
    const u32 warp = blockIdx.x * WARPS + from_lane(threadIdx.x / WARP, 0);
    matrix = warp / job.bands / job.tiles, first_word = warp % job.bands * FEW;
    words = smaller<u32>(FEW, job.words - first_word);
    first_line = i64(warp / job.bands % job.tiles) * WARP_LINES;
  }
};

template <class Field, bool ON_TENSOR_CORES>
class ThinProduct {
  using Form = Convolution<Field>;
  // One call of the form makes TOGETHER words for each line.
  static constexpr int OCTETS = Form::OCTETS, TOGETHER = OCTETS == 1 ? 2 : 1;
  static constexpr int FEW = ON_TENSOR_CORES ? MOST_OCTETS / OCTETS : TOGETHER;
  static constexpr int LANE_LINES = Form::LANE_LINES;
  // While the large factor is loaded, the registers hold only so many lines of the small one.
  static constexpr int EARLY = smaller(FEW * LANE_LINES, 2);

 public:
  using Own = Share<FEW>;

  FW_INLINE void multiply(const Field& field, const ThinJob& job, const Own& own) {
    const Window large = job.large[own.matrix / job.pieces],
                 small = job.small[own.matrix / job.pieces];
    const u8* own_small = small.row(own.first_word * Form::WORD_LINES +
                                    own_coefficient() % (Form::WORD_LINES / LANE_LINES));
    // The workspace holds the small factor, so 32 bits reach all of that.
    const u32 start = own.matrix % job.pieces * job.steps * STEP_BYTES;
    const u32 end = smaller<i64>(start + i64(job.steps) * STEP_BYTES, small.columns);
    const u32 first = lane() / 4 * OWN_LINES & (job.fold_lines - 1);
    const u32 ahead = lane() / 4 * OWN_LINES * job.folds / WARP_LINES * STEP_BYTES;
    FW_NO_UNROLL
    for (u32 step = start; step < end; step += job.folds * STEP_BYTES) {
      const u32 at = step + lane() % 4 * 16;
      Chunk<4> x[FEW * LANE_LINES];
      const auto load_small = [&](int from, int to) {
        FW_UNROLL
        for (int n = from; n < to; n++) {
          const u32 line = smaller(n / LANE_LINES, own.words - 1) * job.word_bytes +
                           n % LANE_LINES * u32(small.stride);
          x[n] = *reinterpret_cast<const Chunk<4>*>(own_small + (line + at));
        }
      };
      load_small(0, EARLY);
      Lines lines;
      using Loader = LineLoader<Field::BITS, ON_TENSOR_CORES ? 256 : 128>;
      Loader{large, own.first_line + first, at + ahead}.load(lines, job.of_columns);
      load_small(EARLY, FEW * LANE_LINES);
      FW_UNROLL
      for (int n = 0; n < FEW; n += TOGETHER) {
        if (n && n >= own.words) break;
        Form::multiply(field, lines, x + n * LANE_LINES,
                       [&](int group, const Words& a, const Words& b, Shifted shifted) {
                         add_products<Form::OF_BYTES, ON_TENSOR_CORES>(
                             counts_[n * OCTETS / 2 + group], a, b, shifted);
                       });
      }
    }
  }

  // A lane makes the words of two lines.
  FW_INLINE void store(const Field& field, const ThinJob& job, const ThinWeights& weights,
                       const Own& own) const {
    FW_NO_UNROLL
    for (int n = 0; n < own.words; n++) {
      const u32 fold = n & (job.folds - 1);
      const Window c = job.c[own.matrix * job.folds + fold];
      typename Form::Sum sums[2] = {};
      add_counts(sums, field, weights, n);
      FW_UNROLL
      for (int half = 0; half < 2; half++) {
        const u32 in_fold = half * WARP + lane() - fold * job.fold_lines;
        if (in_fold >= job.fold_lines) continue;
        const i64 line = own.first_line + in_fold, word = own.first_word + n - fold;
        const i64 row = job.of_columns ? word : line, column = job.of_columns ? line : word;
        if (row >= c.rows || column * i64(sizeof(StoredOf<Field>)) >= c.columns) continue;
        auto& target = reinterpret_cast<StoredOf<Field>*>(c.row(row))[column];
        const WordOf<Field> total = sums[half].total(field);
        target = job.mode == ASSIGN ? total : combined(field, job.mode, target, total);
      }
    }
  }

 private:
  FW_INLINE void add_counts(typename Form::Sum (&sums)[2], const Field& field,
                            const ThinWeights& weights, int word) const {
    Exchange exchange;
    FW_NO_UNROLL
    for (int octet = 0; octet < OCTETS; octet++) {
      if (!weights.of_count[octet][0]) continue;
      exchange.offer(counts_, word * OCTETS + octet);
      _Pragma("unroll (Form::OF_BYTES ? 1 : 8)") for (int d = 0; d < 8; d++) {
        const WordOf<Field> weight = weights.of_count[octet][d];
        if (Form::OF_BYTES && !weight) break;
        FW_UNROLL
        for (int half = 0; half < 2; half++) {
          const u32 count = exchange.count(d, half);
          sums[half].add(field, Form::OF_BYTES || ON_TENSOR_CORES ? count : __popc(count), weight);
        }
      }
    }
  }

  Group counts_[FEW * OCTETS / 2] = {};
};

template <class Field, bool ON_TENSOR_CORES>
__global__ void __launch_bounds__(WARPS* WARP, FW_BLOCKS(3, 2))
    thin(const __grid_constant__ ThinJob job, const __grid_constant__ ThinWeights weights,
         Field field) {
  using Product = ThinProduct<Field, ON_TENSOR_CORES>;
  const typename Product::Own own(job);
  if (own.matrix >= job.count) return;
  Product product;
  product.multiply(field, job, own);
  // Keeping the share meanwhile would take registers.
  product.store(field, job, weights, typename Product::Own(job));
}

}  // namespace product
