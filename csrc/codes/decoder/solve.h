// Ordered statistics decoding of one shot.
//
// The solver never holds H's reduced form, but the transform T that would give it. A column of the
// reduced form is then the sum of a few columns of T. It keeps T's difference from the identity,
// both by columns and by rows, so that a pivot touches only the vectors that it changes. The speed
// is bound by the sort, and by mispredicted branches on the bits of the columns.
#pragma once
#include "codes/decoder/vectors.h"

namespace decoding {
namespace {

class Solver {
 public:
  explicit Solver(const Model& model)
      : model_(model),
        words_(divide_up(model.rows, 64 * VECTOR_WORDS) * VECTOR_WORDS),
        entries_(model.columns),
        sorted_(model.columns),
        by_columns_(model.rows * words_),
        by_rows_(model.rows * words_),
        pivot_rows_(words_),
        changed_rows_(words_),
        syndrome_(words_),
        reduced_(words_),
        pivot_columns_(model.rows),
        pivot_costs_(model.rows),
        leading_(model.order) {}

  // The caller fills these with each column's `sorted_entry` before it calls `solve`.
  u64* entries() const { return entries_; }

  void solve(u32* answer, const u8* syndrome) {
    std::memset(answer, 0, model_.answer_words() * sizeof *answer);
    std::memcpy(clear(syndrome_), syndrome, divide_up(model_.rows, 8));
    sort();
    const bool is_spanned = span();
    if (is_spanned) write(answer, model_.order ? sweep() : Candidate());
    answer[model_.answer_words()] = is_spanned ? SOLVED : UNSOLVED;
    for_each_bit(pivot_rows_, [&](int row) { clear(column_of(row)); });
    for_each_bit(changed_rows_, [&](int row) { clear(row_of(row)); });
    clear(pivot_rows_), clear(changed_rows_);
  }

 private:
  static constexpr int NONE = -1;

  // These columns without a pivot are set, and the pivots' columns make up for them.
  struct Candidate {
    int column = NONE, partner = NONE;
    i64 change = 0;
  };

  static void flip(u64* bits, u32 index) { bits[index / 64] ^= 1ull << index % 64; }
  static bool has(const u64* bits, u32 index) { return bits[index / 64] >> index % 64 & 1; }
  static Words& at(u64* bits, int w) { return *reinterpret_cast<Words*>(bits + w); }

  u64* column_of(int index) const { return by_columns_ + i64(index) * words_; }
  u64* row_of(int index) const { return by_rows_ + i64(index) * words_; }

  u64* clear(u64* bits) const {
    std::memset(bits, 0, words_ * sizeof *bits);
    return bits;
  }

  void add(u64* target, u64* source) const {
    for (int w = 0, words = words_; w < words; w += VECTOR_WORDS) at(target, w) ^= at(source, w);
  }

  template <class Visit>
  void for_each_bit(const u64* bits, const Visit& visit) const {
    for (int w = 0; w < words_; w++)
      for (u64 rest = bits[w]; rest; rest &= rest - 1) visit(64 * w + __builtin_ctzll(rest));
  }

  // This is a stable radix sort, whose three passes end in `sorted_`.
  void sort() {
    constexpr int BITS = 11, DIGITS = 1 << BITS, PASSES = 3;
    const auto digit = [](u64 entry, int pass) { return (entry >> (32 + BITS * pass)) % DIGITS; };
    const int columns = model_.columns;
    u64 *source = entries_, *target = sorted_;
    int places[DIGITS][PASSES] = {}, totals[PASSES] = {};
    for (int i = 0; i < columns; i++)
      for (int pass = 0; pass < PASSES; pass++) places[digit(source[i], pass)][pass]++;
    for (auto& counts : places)
      for (int pass = 0; pass < PASSES; pass++)
        totals[pass] += counts[pass], counts[pass] = totals[pass] - counts[pass];
    for (int pass = 0; pass < PASSES; pass++) {
      for (int i = 0; i < columns; i++) target[places[digit(source[i], pass)][pass]++] = source[i];
      u64* const done = target;
      target = source, source = done;
    }
  }

  // Sets `reduced_` to the reduced form of a column, or adds that to it.
  template <bool ADDS = false>
  void reduce(int column) {
    const int* const first = model_.column_rows + model_.column_starts[column];
    const int* const last = model_.column_rows + model_.column_starts[column + 1];
    for (int w = 0, words = words_; w < words; w += VECTOR_WORDS) {
      Words sum = ADDS ? at(reduced_, w) : Words{};
      for (const int* row = first; row != last; row++) sum ^= at(column_of(*row), w);
      at(reduced_, w) = sum;
    }
    for (const int* row = first; row != last; row++) flip(reduced_, *row);
  }

  // Returns a row without a pivot in which the vector has a one.
  int open_row(const u64* bits) const {
    for (int w = 0; w < words_; w++)
      if (const u64 open = bits[w] & ~pivot_rows_[w]) return 64 * w + __builtin_ctzll(open);
    return NONE;
  }

  // Reduces the column at this place of the order, and takes it as a pivot if it can be one.
  bool eliminate(int place) {
    const int column = int(sorted_[place]);
    reduce(column);
    const int row = open_row(reduced_);
    if (row == NONE) return false;
    // T's row `row` is added to each other row in which the column has a one.
    u64* const added = row_of(row);
    flip(reduced_, row), flip(added, row);
    for_each_bit(added, [&](int index) { add(column_of(index), reduced_); });
    for_each_bit(reduced_, [&](int index) { add(row_of(index), added); });
    flip(added, row);
    if (has(syndrome_, row)) add(syndrome_, reduced_);
    for (int w = 0; w < words_; w += VECTOR_WORDS) at(changed_rows_, w) |= at(reduced_, w);
    flip(pivot_rows_, row);
    pivot_columns_[row] = column, pivot_costs_[row] = model_.costs[column];
    sorted_[place] = PIVOT;
    return true;
  }

  // Finds pivots until they span the syndrome. Returns false if H's columns do not.
  bool span() {
    for (int place = 0; open_row(syndrome_) != NONE;) {
      do {
        if (place == model_.columns) return false;
      } while (!eliminate(place++));
    }
    return true;
  }

  // Weighs each column without a pivot, and each pair of the first of them. Later pivots change
  // neither a spanned column nor the syndrome, so each column is weighed as soon as it is reduced.
  Candidate sweep() {
    i64 most_saving = 0;
    for_each_bit(syndrome_, [&](int row) {
      if (pivot_costs_[row] > most_saving) most_saving = pivot_costs_[row];
    });
    Candidate best;
    int count = 0;
    for (int place = 0; place < model_.columns; place++) {
      if (sorted_[place] == PIVOT || eliminate(place)) continue;
      const int column = int(sorted_[place]);
      if (count < model_.order) leading_[count++] = column;
      weigh({column, NONE, model_.costs[column]}, most_saving, best);
    }
    for (int i = 0; i < count; i++) {
      for (int j = i + 1; j < count; j++) {
        const int column = leading_[i], partner = leading_[j];
        reduce(column), reduce<true>(partner);
        weigh({column, partner, model_.costs[column] + model_.costs[partner]}, most_saving, best);
      }
    }
    return best;
  }

  // Counts in the pivots' columns that `reduced_` flips, and keeps the candidate if it is cheaper.
  // The mere numbers of those that it sets and clears rule out most candidates.
  void weigh(Candidate candidate, i64 most_saving, Candidate& best) const {
    int ones = 0, saved = 0;
    for (int w = 0; w < words_; w++) {
      ones += __builtin_popcountll(reduced_[w]);
      saved += __builtin_popcountll(reduced_[w] & syndrome_[w]);
    }
    const i64 at_best = (ones - saved) * model_.least_cost - saved * most_saving;
    if (candidate.change + at_best >= best.change) return;
    for (int w = 0; w < words_; w++)
      for (u64 cleared = reduced_[w] & syndrome_[w]; cleared; cleared &= cleared - 1)
        candidate.change -= pivot_costs_[64 * w + __builtin_ctzll(cleared)];
    for (int w = 0; w < words_ && candidate.change < best.change; w++)
      for (u64 set = reduced_[w] & ~syndrome_[w]; set; set &= set - 1)
        candidate.change += pivot_costs_[64 * w + __builtin_ctzll(set)];
    if (candidate.change < best.change) best = candidate;
  }

  void write(u32* answer, const Candidate& best) {
    const auto set = [&](int column) { answer[column / 32] |= 1u << column % 32; };
    const int columns[] = {best.column, best.partner};
    for (const int column : columns)
      if (column != NONE) set(column), reduce(column), add(syndrome_, reduced_);
    for_each_bit(syndrome_, [&](int row) { set(pivot_columns_[row]); });
  }

  const Model model_;
  const int words_;
  const Zeros<u64> entries_, sorted_, by_columns_, by_rows_;
  // Each of these has a bit for each row.
  const Zeros<u64> pivot_rows_, changed_rows_, syndrome_, reduced_;
  const Zeros<int> pivot_columns_, pivot_costs_, leading_;
};

}  // namespace
}  // namespace decoding
