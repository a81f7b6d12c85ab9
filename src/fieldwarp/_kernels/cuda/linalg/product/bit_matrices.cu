// The terms of bit_planes.cuh as plain matrices over GF(2), for tables.cu to multiply.
//
// Each matrix of a stack has one for each term, and their rows are aligned. A thread takes 32
// adjacent elements, whose bits lie in the order of `transpose_bits`. Memory bounds the speed.
#include "linalg/product/terms.cuh"

namespace product {

// The workspace bounds the threads, so that 32 bits number them.
struct OwnWord {
  u32 matrix, row, word;

  FW_INLINE explicit OwnWord(const Window& bits) {
    const u32 thread = grid_thread(), across = bits.columns / 4, down = bits.rows;
    matrix = thread / across / down, row = thread / across % down, word = thread % across;
  }

  FW_INLINE u32& in(const Window& bits) const {
    return reinterpret_cast<u32*>(bits.row(row))[word];
  }
};

// The rows of B's terms take the order that the bits of A's have, and end in zeros.
template <class Field>
__global__ void __launch_bounds__(128) split(Stack terms, Stack sources, i64 count, i64 of_b,
                                             const __grid_constant__ Parts<Field> parts) {
  constexpr int BITS = Field::BITS;
  const OwnWord own(terms.first);
  if (own.matrix >= count) return;
  const Window source = sources[own.matrix];
  const u32 row = of_b ? own.row / 32 * 32 + element_of_bit<BITS>(own.row % 32) : own.row;
  auto planes = WordArray<u32, BITS>::load(source.row(row), row < source.rows ? source.columns : 0,
                                           i64(own.word) * 4 * BITS);
  transpose_bits<BITS>(planes.word);
  FW_NO_UNROLL
  for (int t = 0; t < parts.terms; t++)
    own.in(terms[own.matrix * parts.terms + t]) =
        Terms<Field>::term(planes.word, parts.of_term[t], 0);
}

// C has a matrix for each of the `pieces` of each product, and so has each product of terms.
template <class Field>
__global__ void __launch_bounds__(128)
    merge(Stack cs, Stack products, i64 count, i64 pieces, Mode mode,
          const __grid_constant__ Plan<Field> plan, Field field) {
  constexpr int BITS = Field::BITS;
  const OwnWord own(products.first);
  if (own.matrix >= count) return;
  const u32 piece = own.matrix % u32(pieces), first = (own.matrix - piece) * plan.products + piece;
  WordArray<u32, BITS> planes = {};
  u32 sum = 0;  // The plan's weights are for running sums.
  _Pragma("unroll 3") for (int t = 0; t < plan.products; t++) {
    sum ^= own.in(products[first + t * pieces]);
    FW_UNROLL
    for (int i = 0; i < BITS; i++) planes.word[i] ^= sum & -(plan.product[t].weight >> i & 1);
  }
  transpose_bits<BITS>(planes.word);
  deliver(field, mode, cs[own.matrix], own.row, i64(own.word) * 4 * BITS, planes);
}

}  // namespace product
