// The operations of a field in full limbs, for tests that choose the limbs themselves.
#ifdef __CUDA_ARCH__
#include "curve/field25519.cuh"
using Field = Field32<false>;
#else
#include "curve/field25519_mulx.h"
using Field = curve::Field64;
#endif

extern "C" void operations(u8* out, const u8* left, const u8* right, u32 factor) {
  const Field a = Field::from(Words256::load(left)), b = Field::from(Words256::load(right));
  const Field results[] = {a, a + b, a - b, a * b, a.square(), times_small(a, factor)};
  for (const Field& each : results) each.canonical().store(out), out += 32;
}
