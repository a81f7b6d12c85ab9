// The lightest candidate of a tableau. One vector meets a tile of others, with one in each lane.
// Counting bits bounds the speed, so the count ends once no pair of the tile can be the lightest.
//
// The templates are private to each file that includes them, as in field/vectors.h.
#pragma once
#include <cstring>

#include "codes/distance/distance.h"

namespace distance {
namespace {

// One word of each vector of a tile, in registers. A Vector is a few words of the instruction
// set's.
template <class Isa>
struct Lanes {
  using Vector = typename Isa::Vector;
  static constexpr int WIDTH = sizeof(Vector) / sizeof(u32), PARTS = TILE / WIDTH;

  static FW_INLINE Vector load(const u32* words, int part = 0) {
    Vector vector;
    return std::memcpy(&vector, words + WIDTH * part, sizeof vector), vector;
  }

  static FW_INLINE void store(u32* words, int part, Vector vector) {
    std::memcpy(words + WIDTH * part, &vector, sizeof vector);
  }

  // Returns the number of each lane within the tile.
  static FW_INLINE Vector numbers(int part) {
    Vector vector = {};
    FW_UNROLL
    for (int i = 0; i < WIDTH; i++) vector[i] = WIDTH * part + i;
    return vector;
  }
};

// A branch that leaves early is hard to predict, so so many words pass between two of them.
constexpr int WORDS_BETWEEN_EXITS = 4;

// Weighs the differences between `own` and the first `count` vectors of a tile, with `extra` more
// for each. If one is lighter than `least`, this lowers that, and returns the vector's number.
template <class Isa, class Elements>
FW_INLINE int lighter_in_tile(const u32* own, const u32* tile, int count, int extra, Shape shape,
                              int& least) {
  using L = Lanes<Isa>;
  // A difference is the lightest yet if its excess is still negative after the last word.
  typename L::Vector excess[L::PARTS];
  FW_UNROLL
  for (int p = 0; p < L::PARTS; p++) excess[p] = typename L::Vector{} + shape.is_classical();
  for (int w = shape.check_words; w < shape.words; w++) {
    FW_UNROLL
    for (int p = 0; p < L::PARTS; p++) excess[p] |= L::load(tile + TILE * w, p) ^ own[w];
  }
  FW_UNROLL
  for (int p = 0; p < L::PARTS; p++)
    excess[p] = ((excess[p] != 0) & (L::numbers(p) < u32(count))) ? u32(extra - least) : 0;

  for (int w = 0; w < shape.check_words;) {
    for (const int end = smaller(w + WORDS_BETWEEN_EXITS, shape.check_words); w < end; w++) {
      FW_UNROLL
      for (int p = 0; p < L::PARTS; p++)
        excess[p] += Isa::ones(Elements::nonzeros(L::load(tile + TILE * w, p) ^ own[w]));
    }
    typename L::Vector signs = {};
    FW_UNROLL
    for (int p = 0; p < L::PARTS; p++) signs |= excess[p];
    if (!Isa::any_negative(signs)) return -1;
  }
  u32 each[TILE];
  FW_UNROLL
  for (int p = 0; p < L::PARTS; p++) L::store(each, p, excess[p]);
  int best = 0;
  for (int v = 1; v < TILE; v++) best = int(each[v]) < int(each[best]) ? v : best;
  return least += int(each[best]), best;
}

// Returns the first of the lightest candidates. If none is below `ceiling`, only its weight is set.
template <class Isa, class Elements>
Candidate lightest(const u32* tableau, Shape shape, Elements elements, int ceiling, u32* own) {
  Candidate best = {ceiling, -1, 1, -1};
  // Calls found(vector) for each of the first vectors that gives a lighter difference from `own`.
  const auto meet = [&](int vectors, int extra, auto found) __attribute__((always_inline)) {
    for (int first = 0; first < vectors; first += TILE) {
      const int v = lighter_in_tile<Isa, Elements>(own, tableau + first * shape.words,
                                                   vectors - first, extra, shape, best.weight);
      if (v >= 0) found(first + v);
    }
  };

  std::memset(own, 0, shape.words * sizeof(u32));
  meet(shape.vectors, 1, [&](int vector) { best.first = vector; });
  for (int first = 1; first < shape.vectors; first++) {
    const u32* const words = tableau + shape.start(first);
    for (int m = 0; m < elements.multiples; m++) {
      for (int w = 0; w < shape.words; w++) own[w] = elements.times(m, words[TILE * w]);
      meet(first, 2, [&](int second) { best = {best.weight, first, m + 1, second}; });
    }
  }
  return best;
}

}  // namespace
}  // namespace distance
