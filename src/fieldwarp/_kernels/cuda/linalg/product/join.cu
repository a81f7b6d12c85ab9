// Makes a product's elements of its matrices of residues: see residues.cuh.
// A thread makes a few adjacent elements. Memory bounds the speed: a byte in for each product.
#include "linalg/product/residues.cuh"

namespace product {

template <class Field>
__global__ void __launch_bounds__(128)
    join(Stack cs, Stack all_residues, i64 count, Mode mode,
         const __grid_constant__ typename Terms<Field>::Weights weights, Field field) {
  using Form = Terms<Field>;
  using Word = WordOf<Field>;
  constexpr int WORDS = 4, PER_WORD = Packing<Field::BITS>::PER_WORD, COUNT = WORDS * PER_WORD;
  using Elements = WordArray<Word, WORDS>;
  // The workspace bounds the threads, so that 32 bits number them.
  const u32 across = divide_up(cs.first.columns, Elements::BYTES), down = cs.first.rows;
  const u32 thread = grid_thread(), matrix = thread / across / down, row = thread / across % down;
  const i64 index = thread % across;
  if (matrix >= count) return;
  const Window c = cs[matrix], residues = all_residues[matrix];

  u32 sums[COUNT][Form::SUMS] = {};
  const u8* at = residues.row(row) + index * COUNT;
  for (int t = 0; t < weights.products; t++, at += residues.rows * residues.stride) {
    const auto bytes = *reinterpret_cast<const Chunk<COUNT / 4>*>(at);
    FW_UNROLL
    for (int i = 0; i < COUNT; i++) {
      const u32 residue = __byte_perm(bytes.word[i / 4], 0, 0x4440 + i % 4);
      FW_UNROLL
      for (int j = 0; j < Form::SUMS; j++) sums[i][j] += residue * weights.of_product[t][j];
    }
  }

  Elements elements = {};
  FW_UNROLL
  for (int i = 0; i < COUNT; i++)
    elements.word[i / PER_WORD] |= Form::joined(field, weights, sums[i])
                                   << i % PER_WORD * Field::BITS;
  deliver(field, mode, c, row, index * Elements::BYTES, elements);
}

}  // namespace product
