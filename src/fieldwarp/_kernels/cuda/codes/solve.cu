// Ordered statistics decoding of each unsolved shot, with a block for each shot.
//
// The block never holds H's reduced form, but the transform T that would give it. A column of the
// reduced form is then the sum of a few columns of T. Only the columns of pivot rows differ from
// the identity's, so only their differences are stored, as vectors of bits an odd number of words
// apart. A warp can then read a word of 32 vectors, or 32 words of one, without a bank conflict.
//
// The sorted columns are reduced in batches, each by a team of eight lanes that keeps it up to date
// as pivots are found. The first team has the syndrome instead. The speed is bound by the chain of
// pivots, of which each takes two barriers.
#include "codes/shots.cuh"

namespace decoding {

constexpr int TEAM = 8, NONE = 0x7FFFFFFF;
// A claim to the next pivot has its team's number above its row.
constexpr int ROW_BITS = 16;

// A lane works on so many words of a vector at once, so that their loads overlap.
constexpr int AT_ONCE = 4;

// Says which candidate of the sweep has the least score so far, and which team has the next pivot.
struct Notices {
  i64 best;
  int claims[2], leading_count;
};

class Solver {
 public:
  // The room is laid out as `_solver_words` in decoder.py counts it.
  FW_INLINE Solver(const Model& model, u64* entries, u32* room, Notices& notices)
      : model_(model),
        entries_(entries),
        notices_(notices),
        rows_(model.rows),
        columns_(model.columns),
        words_((rows_ + 31) / 32),
        stride_(words_ | 1),
        pivot_rows_(room),
        pivot_columns_(reinterpret_cast<int*>(room + stride_)),
        pivot_costs_(pivot_columns_ + rows_),
        leading_(pivot_costs_ + rows_),
        syndrome_(reinterpret_cast<u32*>(leading_ + model.order)),
        own_(syndrome_ + team() * stride_),
        differences_(syndrome_ + blockDim.x / TEAM * stride_) {}

  // Finds pivots until they span the syndrome. Returns false if H's columns do not.
  FW_INLINE bool span(const u8* syndrome) {
    const int bytes = (rows_ + 7) / 8;
    for (int w = threadIdx.x; w < words_; w += blockDim.x) {
      u32 word = 0;
      for (int i = 4 * w; i < smaller(4 * w + 4, bytes); i++) word |= u32(syndrome[i]) << i % 4 * 8;
      syndrome_[w] = word, pivot_rows_[w] = 0;
    }
    if (!threadIdx.x) notices_ = {0, {NONE, NONE}, 0};
    __syncthreads();
    bool is_spanned = false;
    for (int first = 0; first < columns_ && !is_spanned; first += batch())
      is_spanned = eliminate(first, true);
    return is_spanned;
  }

  // Weighs each column without a pivot, and each pair of the first of them. Later pivots change
  // neither a spanned column nor the syndrome, so each batch is weighed as soon as it is reduced.
  FW_INLINE void sweep() {
    for (int first = 0; first < columns_; first += batch()) {
      eliminate(first, false);
      weigh(first + team() - 1);
    }
    if (threadIdx.x < WARP) find_leading();
    __syncthreads();
    const int count = notices_.leading_count;
    for (int first = 0; first < count * count; first += batch()) {
      load(columns_ + first + team() - 1);
      weigh(columns_ + first + team() - 1);
    }
    __syncthreads();
  }

  // Sets the bits of the best answer, which are all clear so far.
  FW_INLINE void write(u32* answer) {
    if (threadIdx.x >= WARP) return;
    load(notices_.best < 0 ? candidate_of(notices_.best) : NONE);
    if (team() != 1) return;
    const auto flip = [&](int column) { atomicXor(answer + column / 32, 1u << column % 32); };
    for_own_rows([&](int w) { return own_[w] ^ syndrome_[w]; },
                 [&](int row) { flip(pivot_columns_[row]); });
    if (!member() && column_ != NONE) flip(column_);
    if (!member() && partner_ != NONE) flip(partner_);
  }

 private:
  static FW_INLINE int team() { return threadIdx.x / TEAM; }
  static FW_INLINE int member() { return threadIdx.x % TEAM; }
  static FW_INLINE int batch() { return blockDim.x / TEAM - 1; }
  static FW_INLINE bool has(const u32* bits, u32 row) { return bits[row / 32] >> row % 32 & 1; }
  static FW_INLINE u32 unit(u32 row, int w) { return row / 32 == w ? 1u << row % 32 : 0; }

  FW_INLINE u32* difference(int row) const { return differences_ + row * stride_; }

  // The lanes of a team take a vector's words in turn. This calls `use(w, make(w))` for a lane's.
  template <class Make, class Use>
  FW_INLINE void for_own_words(const Make& make, const Use& use) const {
    FW_NO_UNROLL
    for (int first = member(); first < words_; first += AT_ONCE * TEAM) {
      decltype(make(0)) made[AT_ONCE] = {};
      FW_UNROLL
      for (int i = 0; i < AT_ONCE; i++)
        if (first + i * TEAM < words_) made[i] = make(first + i * TEAM);
      FW_UNROLL
      for (int i = 0; i < AT_ONCE; i++)
        if (first + i * TEAM < words_) use(first + i * TEAM, made[i]);
    }
  }

  // Calls `use(row)` for each one in this lane's words of `make(w)`.
  template <class Make, class Use>
  FW_INLINE void for_own_rows(const Make& make, const Use& use) const {
    FW_NO_UNROLL
    for (int w = member(); w < words_; w += TEAM)
      for (u32 bits = make(w); bits; bits &= bits - 1) use(32 * w + __ffs(bits) - 1);
  }

  static FW_INLINE i64 team_sum(i64 value) {
    FW_UNROLL
    for (int distance = 1; distance < TEAM; distance *= 2)
      value += i64(word_from_lane(u64(value), lane() ^ distance));
    return value;
  }

  // Gives the team the reduced form of a candidate, which is zero if there is no such candidate.
  FW_INLINE void load(int candidate) {
    column_ = partner_ = NONE;
    if (team() && candidate < columns_) {
      if (const u64 entry = entries_[candidate]; entry != PIVOT) column_ = int(entry);
    } else if (const int count = notices_.leading_count, pair = candidate - columns_;
               team() && pair < count * count && pair / count < pair % count) {
      column_ = leading_[pair / count], partner_ = leading_[pair % count];
    }
    cost_ = 0;
    if (team()) for_own_words([](int) { return 0; }, [&](int w, int) { own_[w] = 0; });
    FW_NO_UNROLL
    for (int column = column_; __any_sync(ALL_LANES, column != NONE);) {
      add_column(column);
      column = column == column_ ? partner_ : NONE;
    }
  }

  // The team's lanes fetch the column's rows side by side, and then share each in turn.
  FW_INLINE void add_column(int column) {
    int next = 0, stop = 0;
    if (column != NONE) {
      next = model_.column_starts[column], stop = model_.column_starts[column + 1];
      cost_ += model_.costs[column];
    }
    int fetched = 0;
    FW_NO_UNROLL
    for (int i = 0; __any_sync(ALL_LANES, next < stop); i = (i + 1) % TEAM, next++) {
      if (!i && next + member() < stop) fetched = model_.column_rows[next + member()];
      const int row = from_lane(fetched, lane() - member() + i);
      if (next >= stop) continue;
      if (has(pivot_rows_, row))
        for_own_words([&](int w) { return own_[w] ^ difference(row)[w]; },
                      [&](int w, u32 sum) { own_[w] = sum; });
      if (row / 32 % TEAM == member()) own_[row / 32] ^= 1u << row % 32;
    }
  }

  // Adds a vector to the team's, if one is given. Returns a row without a pivot in which this
  // lane's words then have a one.
  FW_INLINE int open_row(const u32* added = nullptr) const {
    struct Word {
      u32 bits, pivots;
    };
    int row = NONE;
    for_own_words([&](int w) { return Word{own_[w] ^ (added ? added[w] : 0), pivot_rows_[w]}; },
                  [&](int w, Word word) {
                    if (added) own_[w] = word.bits;
                    if (const u32 open = word.bits & ~word.pivots) row = 32 * w + __ffs(open) - 1;
                  });
    return row;
  }

  // Takes the pivots of one batch of the sorted columns. Returns whether the syndrome is spanned.
  FW_INLINE bool eliminate(int first, bool stops_once_spanned) {
    const int place = first + team() - 1;
    load(place);
    for (int open = open_row();;) {
      turn_ ^= 1;
      const u32 claimants = __ballot_sync(ALL_LANES, team() && open != NONE);
      if (lane() == __ffs(claimants) - 1)
        atomicMin(&notices_.claims[turn_], team() << ROW_BITS | open);
      const bool is_spanned = !__syncthreads_or(!team() && open != NONE);
      const int claim = notices_.claims[turn_];
      if (claim == NONE || (is_spanned && stops_once_spanned)) {
        __syncthreads();
        if (!threadIdx.x) notices_.claims[turn_] = NONE;
        return is_spanned;
      }
      const int row = claim % (1 << ROW_BITS);
      if (team() == claim >> ROW_BITS) take_pivot(row, place), open = NONE;
      const bool is_hit = (!team() || column_ != NONE) && has(own_, row);
      __syncthreads();
      if (!threadIdx.x) notices_.claims[turn_] = NONE;
      if (is_hit) open = open_row(difference(row));
      update_transform(row);
    }
  }

  FW_INLINE void take_pivot(int row, int place) {
    for_own_words([&](int w) { return own_[w] ^ unit(row, w); },
                  [&](int w, u32 word) { difference(row)[w] = word; });
    if (!member()) {
      pivot_rows_[row / 32] |= 1u << row % 32;
      pivot_columns_[row] = column_, pivot_costs_[row] = cost_;
      entries_[place] = PIVOT;
    }
    column_ = NONE;
  }

  // Adds the new pivot's difference to each of the others that has a one in its row.
  FW_INLINE void update_transform(int row) const {
    const u32* pivot = difference(row);
    FW_NO_UNROLL
    for (int other = threadIdx.x; other - lane() < rows_; other += blockDim.x) {
      const bool is_hit = other < rows_ && has(pivot_rows_, other) && has(difference(other), row);
      const u32 hits = __ballot_sync(ALL_LANES, is_hit);
      FW_NO_UNROLL
      for (int w = lane(); hits && w < words_; w += WARP) {
        const u32 word = pivot[w];
        for (u32 rest = word ? hits : 0; rest; rest &= rest - 1)
          difference(other - lane() + __ffs(rest) - 1)[w] ^= word;
      }
    }
  }

  // Scores the team's candidate, whose reduced form says which pivots' columns it flips. The mere
  // number of those that it sets rules out most candidates.
  FW_INLINE void weigh(int candidate) const {
    const auto set = [&](int w) { return own_[w] & ~syndrome_[w]; };
    i64 change = member() ? 0 : cost_, count = 0;
    if (column_ != NONE) {
      for_own_rows([&](int w) { return own_[w] & syndrome_[w]; },
                   [&](int row) { change -= pivot_costs_[row]; });
      for_own_words(set, [&](int, u32 bits) { count += __popc(bits); });
    }
    const bool may_gain = team_sum(change + count * model_.least_cost) < 0 && column_ != NONE;
    if (!__any_sync(ALL_LANES, may_gain)) return;
    if (may_gain) for_own_rows(set, [&](int row) { change += pivot_costs_[row]; });
    change = team_sum(change);
    if (may_gain && change < 0 && !member()) atomicMin(&notices_.best, score(change, candidate));
  }

  // Has one warp list the first columns without a pivot, up to the sweep's order.
  FW_INLINE void find_leading() const {
    int count = 0;
    for (int place = lane(); place - lane() < columns_ && count < model_.order; place += WARP) {
      const u64 entry = place < columns_ ? entries_[place] : PIVOT;
      const u32 spare = __ballot_sync(ALL_LANES, entry != PIVOT);
      const int index = count + __popc(spare & ((1u << lane()) - 1));
      if (entry != PIVOT && index < model_.order) leading_[index] = int(entry);
      count += __popc(spare);
    }
    if (!lane()) notices_.leading_count = smaller(count, int(model_.order));
  }

  const Model& model_;
  u64* const entries_;
  Notices& notices_;
  const int rows_, columns_, words_, stride_;
  // These are a bit for each row that has a pivot, and that pivot's column and its cost.
  u32* const pivot_rows_;
  int *const pivot_columns_, *const pivot_costs_, *const leading_;
  u32 *const syndrome_, *const own_, *const differences_;
  // The team's candidate has these columns, which cost so much together.
  int column_ = NONE, partner_ = NONE, cost_ = 0;
  // Successive pivots are claimed in alternate words, so that one is cleared while one is in use.
  int turn_ = 0;
};

template <bool IS_SHARED>
__global__ void __launch_bounds__(1024, 1)
    solve(const __grid_constant__ Model model, const __grid_constant__ Shots shots) {
  __shared__ Notices notices;
  if (shots.status(model) == SOLVED) return;
  Solver solver(model, shots.entries(), shots.room<u32, IS_SHARED>(model), notices);
  if (!solver.span(shots.syndrome())) return;
  if (model.order) solver.sweep();
  solver.write(shots.answer());
  if (!threadIdx.x) shots.status(model) = SOLVED;
}

}  // namespace decoding
