// Whole trials in GF(2), by the method of _kernels/cuda/codes/distance.cu.
//
// A tile's exchanges are found on a copy of it, the panel, and then applied to all vectors at once.
// A table of the sums of a few exchanges fills one register, so one permutation applies them all.
#pragma once
#include "codes/distance/candidates.h"

namespace distance {
namespace {

template <class Isa>
class BinaryTrial {
  using L = Lanes<Isa>;
  using Vector = typename L::Vector;
  static constexpr int GROUP = Isa::GROUP, TABLES = divide_up(TILE, GROUP);
  static_assert(TABLES * L::WIDTH <= MOST_SUMS);

 public:
  FW_INLINE BinaryTrial(u32* workspace, Shape shape)
      : tableau_(workspace),
        panel_(tableau_ + shape.size()),
        row_keys_(panel_ + shape.tile_size()),
        sums_(row_keys_ + shape.tile_size()),
        shape_(shape) {}

  FW_INLINE int weight(const u32* start, Keys keys, int ceiling) {
    std::memcpy(tableau_, start, shape_.size() * sizeof(u32));
    for (int first = 0; first < WORD_BITS * shape_.check_words; first += L::WIDTH) {
      const Vector rows = L::numbers(0) + first;
      L::store(row_keys_ + first, 0, keys.of(rows + shape_.vectors) | rows);
    }
    for (int tile = 0; tile < shape_.tiles(); tile++) {
      find_exchanges(tile, keys);
      if (!count_) continue;
      make_tables();
      for (int other = 0; other < shape_.tiles(); other++) apply(other, other == tile);
    }
    return lightest<Isa>(tableau_, shape_, Bits(), ceiling, sums_).weight;
  }

 private:
  // Returns the greatest key among the rows in which a vector of the panel has a one.
  FW_INLINE u32 greatest_key(int vector, const Shape shape) const {
    Vector greatest[L::PARTS] = {};
    for (int at = 0; at < TILE * shape.check_words; at += TILE) {
      FW_UNROLL
      for (int p = 0; p < L::PARTS; p++) {
        const Vector bits = (Vector{} + 1) << L::numbers(p);
        const Vector offer = bits & panel_[at + vector] ? L::load(row_keys_ + at, p) : 0;
        greatest[p] = offer > greatest[p] ? offer : greatest[p];
      }
    }
    FW_UNROLL
    for (const Vector& part : greatest) greatest[0] = part > greatest[0] ? part : greatest[0];
    return Isa::greatest(greatest[0]);
  }

  // Leaves in each exchanged vector of the panel what is to be added for it, after all exchanges.
  FW_INLINE void find_exchanges(int tile, Keys keys) {
    const Shape shape = shape_;
    std::memcpy(panel_, tableau_ + tile * shape.tile_size(), shape.tile_size() * sizeof(u32));
    u32 own_keys[TILE];
    FW_UNROLL
    for (int p = 0; p < L::PARTS; p++) L::store(own_keys, p, keys.of(L::numbers(p) + TILE * tile));
    std::memset(own_, 0, sizeof own_);
    int count = 0;
    for (int vector = 0; vector < smaller(TILE, shape.vectors - TILE * tile); vector++) {
      const u32 greatest = greatest_key(vector, shape);
      if (greatest <= (own_keys[vector] | Keys::PLACE)) continue;
      const u32 row = greatest & Keys::PLACE, bit = 1u << row % WORD_BITS;
      const int with_row = row / WORD_BITS * TILE;
      // Whole vectors are stored, since a load cannot take its bytes from a narrower store.
      Vector has_row[L::PARTS], is_own[L::PARTS];
      FW_UNROLL
      for (int p = 0; p < L::PARTS; p++) {
        is_own[p] = Vector(L::numbers(p) == u32(vector));
        has_row[p] = Vector((L::load(panel_ + with_row, p) & bit) != 0) & ~is_own[p];
        const Vector before = L::load(row_keys_ + with_row, p);
        L::store(row_keys_ + with_row, p, before == greatest ? own_keys[vector] | row : before);
      }
      for (int at = 0; at < shape.tile_size(); at += TILE) {
        const u32 word = panel_[at + vector], unit = at == with_row ? bit : 0;
        FW_UNROLL
        for (int p = 0; p < L::PARTS; p++)
          L::store(panel_ + at, p,
                   L::load(panel_ + at, p) ^ (has_row[p] & (word ^ unit)) ^ (is_own[p] & unit));
      }
      own_[vector] = 1u << count;
      vectors_[count] = vector, rows_[count] = row, count++;
    }
    count_ = count;
  }

  FW_INLINE void make_tables() {
    const Shape shape = shape_;
    for (int first = 0, count = count_; first < count; first += GROUP) {
      for (int w = 0; w < shape.words; w++) {
        Vector sums = {};
        FW_UNROLL
        for (int i = 0; i < GROUP; i++)
          sums ^= -(L::numbers(0) >> i & 1) & panel_[TILE * w + vectors_[first + i]];
        L::store(sums_, TABLES * w + first / GROUP, sums);
      }
    }
  }

  FW_INLINE void apply(int tile, bool is_panels) {
    const int count = count_, words = shape_.words, tables = (count + GROUP - 1) / GROUP;
    u32* const own = tableau_ + tile * TILE * words;
    Vector picks[L::PARTS] = {};
    for (int e = count; e--;) {
      const u32* const with_row = own + rows_[e] / WORD_BITS * TILE;
      FW_UNROLL
      for (int p = 0; p < L::PARTS; p++)
        picks[p] = (picks[p] + picks[p]) | (L::load(with_row, p) >> rows_[e] % WORD_BITS & 1);
    }
    // A vector that was exchanged stays as it was, where the others become a unit vector.
    FW_UNROLL
    for (int p = 0; p < L::PARTS; p++) picks[p] ^= L::load(own_, p) & -u32(is_panels);
    for (int w = 0; w < words; w++) {
      Vector sums[L::PARTS];
      FW_UNROLL
      for (int p = 0; p < L::PARTS; p++) sums[p] = L::load(own + TILE * w, p);
      FW_UNROLL
      for (int table = 0; table < TABLES; table++) {
        if (table == tables) break;
        const Vector entries = L::load(sums_, TABLES * w + table);
        FW_UNROLL
        for (int p = 0; p < L::PARTS; p++)
          sums[p] ^= Isa::look_up(entries, picks[p] >> GROUP * table);
      }
      FW_UNROLL
      for (int p = 0; p < L::PARTS; p++) L::store(own + TILE * w, p, sums[p]);
    }
  }

  // Each row has the key of its column, and its own number in the key's lower half.
  u32 *const tableau_, *const panel_, *const row_keys_, *const sums_;
  const Shape shape_;
  // Exchange e adds the panel's vectors_[e] to each vector that has a one in rows_[e]. Bit e is set
  // in own_[vectors_[e]]. The last table may have terms past the count, which nothing picks.
  int count_ = 0;
  u32 vectors_[TABLES * GROUP] = {}, rows_[TILE], own_[TILE];
};

template <class Isa>
void binary_trials(u16* weights, i64 count, const u32* start, Shape shape, u64 seed, u64 first,
                   int ceiling, u32* workspace) {
  BinaryTrial<Isa> trial(workspace, shape);
  for (i64 i = 0; i < count; i++) weights[i] = trial.weight(start, Keys(seed, first + i), ceiling);
}

// An instruction set has a Vector of u32, and these functions of it:
//   ones          counts the bits of each lane;
//   any_negative  says whether the top bit of a lane is set;
//   greatest      returns the greatest lane;
//   look_up       gives each lane the entry of a table that its lowest GROUP bits pick.
template <class Isa>
constexpr Kernels KERNELS = {binary_trials<Isa>, lightest<Isa, Bits>, lightest<Isa, Bytes>};

}  // namespace
}  // namespace distance
