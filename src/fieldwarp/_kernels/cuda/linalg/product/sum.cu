// Adds up the products of the pieces of an inner dimension.
//
// Each matrix of C has `pieces` adjacent ones among the terms, whose rows are aligned. `sharing`
// threads, a power of two, add the terms of one word. Memory bounds the speed, or its latency.
#include "linalg/product/mode.cuh"
#include "linalg/product/operands.cuh"
#include "threads.cuh"

namespace product {

constexpr int THREADS = 256;

template <class Field>
__global__ void __launch_bounds__(THREADS)
    sum(Stack cs, Stack terms, i64 count, i64 pieces, i64 sharing, Mode mode, Field field) {
  using Word = WordOf<Field>;
  __shared__ Word sums[THREADS];
  const u32 words = THREADS / u32(sharing), share = threadIdx.x / words;
  const u32 index = blockIdx.x * words + threadIdx.x % words;
  const u32 across = divide_up(cs.first.columns, sizeof(Word)), down = cs.first.rows;
  const u32 matrix = index / across / down, row = index / across % down;
  const i64 at = index % across * sizeof(Word);

  Word total = 0;
  if (matrix < count) {
    const u8* first = terms[matrix * pieces].row(row) + at;
    _Pragma("unroll 4") for (int piece = share; piece < int(pieces); piece += sharing) total =
        field.add(total, *reinterpret_cast<const Word*>(first + piece * terms.step));
  }
  FW_NO_UNROLL
  for (u32 half = THREADS / 2; half >= words; half /= 2) {
    sums[threadIdx.x] = total;
    __syncthreads();
    if (threadIdx.x < half) total = field.add(total, sums[threadIdx.x + half]);
    __syncthreads();
  }
  if (!share && matrix < count)
    deliver(field, mode, cs[matrix], row, at, WordArray<Word, 1>{{total}});
}

}  // namespace product
