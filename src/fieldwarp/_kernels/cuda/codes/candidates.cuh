// The weight of the lightest candidate of a tableau, found by one thread block.
//
// A lane holds one vector of a tile, and meets a few vectors of another, whose words all lanes read
// together. Counting bits bounds the speed, so the count ends once no pair can be the lightest.
#pragma once
#include "shared/tableau.h"
#include "threads.cuh"

namespace distance {

static_assert(TILE == WARP);
constexpr int PARTNERS = 16;

struct alignas(16) PartnerWords {
  u32 word[PARTNERS];
};

// The shuffle shows the compiler that all lanes agree, so that its loops need not reconverge.
FW_INLINE int warp_of_block() { return from_lane(threadIdx.x / WARP, 0); }

// Returns the weight of a vector's own word, or `least` if that is less or the word is trivial.
template <class Elements>
FW_INLINE int weigh_one(const u32* own, Shape shape, int least) {
  int weight = 1;
  u32 signature = shape.is_classical();
  FW_NO_UNROLL
  for (int w = 0; w < shape.check_words; w++) weight += __popc(Elements::nonzeros(own[TILE * w]));
  FW_NO_UNROLL
  for (int w = shape.check_words; w < shape.words; w++) signature |= own[TILE * w];
  return signature ? smaller(weight, least) : least;
}

// Does the same for the differences between a multiple of the vector and its first `count`
// partners.
template <class Elements>
FW_INLINE int weigh_pairs(const u32* own, int multiple, const u32* partners, int count, Shape shape,
                          Elements elements, int least) {
  const auto with_each_partner = [&](int w, auto visit) {
    const u32 word = elements.times(multiple, own[TILE * w]);
    const auto theirs = *reinterpret_cast<const PartnerWords*>(partners + TILE * w);
    FW_UNROLL
    for (int p = 0; p < PARTNERS; p++) visit(p, word ^ theirs.word[p]);
  };

  u32 signatures[PARTNERS];
  FW_UNROLL
  for (u32& signature : signatures) signature = shape.is_classical();
  FW_NO_UNROLL
  for (int w = shape.check_words; w < shape.words; w++)
    with_each_partner(w, [&](int p, u32 difference) { signatures[p] |= difference; });

  // A pair is the lightest yet if its excess is still negative after the last word.
  int excess[PARTNERS];
  FW_UNROLL
  for (int p = 0; p < PARTNERS; p++) excess[p] = p < count && signatures[p] ? 2 - least : 0;
  FW_NO_UNROLL
  for (int w = 0; w < shape.check_words; w++) {
    int signs = 0;
    with_each_partner(w, [&](int p, u32 difference) {
      signs |= excess[p] += __popc(Elements::nonzeros(difference));
    });
    if (!__any_sync(ALL_LANES, signs < 0)) return least;
  }
  int gain = 0;
  FW_UNROLL
  for (int p = 0; p < PARTNERS; p++) gain = smaller(gain, excess[p]);
  return least + gain;
}

// Writes the least weight of a candidate, or `ceiling` if that is less. All threads call this.
template <class Elements>
FW_INLINE void weigh_candidates(u16* out, const u32* tableau, Shape shape, Elements elements,
                                int ceiling) {
  __shared__ int lightest;
  if (!threadIdx.x) lightest = ceiling;
  __syncthreads();
  int least = ceiling;
  FW_NO_UNROLL
  for (int vector = threadIdx.x; vector < shape.vectors; vector += blockDim.x)
    least = weigh_one<Elements>(tableau + shape.start(vector), shape, least);
  atomicMin(&lightest, least);
  __syncthreads();
  least = lightest;

  // A vector's partners are those before it. The warps take turns all through that triangle.
  int first = warp_of_block() * PARTNERS;
  for (int tile = 0; tile < shape.tiles(); tile++) {
    const int vector = TILE * tile + lane(), before = vector < shape.vectors ? vector : 0;
    const int end = divide_up(smaller(TILE * (tile + 1), shape.vectors), PARTNERS) * PARTNERS;
    for (; first < end; first += blockDim.x / WARP * PARTNERS) {
      FW_NO_UNROLL
      for (int multiple = 0; multiple < elements.multiples; multiple++)
        least = weigh_pairs(tableau + shape.start(vector), multiple, tableau + shape.start(first),
                            before - first, shape, elements, least);
    }
    first -= end;
  }
  __syncthreads();
  atomicMin(&lightest, least);
  __syncthreads();
  if (!threadIdx.x) *out = lightest;
}

}  // namespace distance
