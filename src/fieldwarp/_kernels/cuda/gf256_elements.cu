// Elementwise GF(2^8) products and inverses, 16 elements a thread. Memory bounds the speed.
#include "chunk.cuh"
#include "gf256_multiplier.cuh"
#include "shared/gf256.h"
#include "threads.cuh"

namespace gf256 {

using Elements = Chunk<4>;

__global__ void multiply_elements(u8* out, const u8* a, const u8* b, i64 size, i64 polynomial) {
  const i64 at = grid_thread() * Elements::BYTES;
  Elements x = Elements::load(a, size, at);
  const Elements y = Elements::load(b, size, at);
  FW_UNROLL
  for (int i = 0; i < 4; i++) x.word[i] = multiply(x.word[i], y.word[i], polynomial);
  x.store(out, size, at);
}

__global__ void invert_elements(u8* out, const u8* a, i64 size, const Multiplier* field) {
  __shared__ u8 inverse[256];
  for (int i = threadIdx.x; i < 256; i += blockDim.x) inverse[i] = field[i].inverse;
  __syncthreads();
  const i64 at = grid_thread() * Elements::BYTES;
  const Elements x = Elements::load(a, size, at);
  Elements y = {};
  FW_UNROLL
  for (int i = 0; i < Elements::BYTES; i++)
    y.word[i / 4] |= u32(inverse[x.word[i / 4] >> i % 4 * 8 & 0xFF]) << i % 4 * 8;
  y.store(out, size, at);
}

}  // namespace gf256
