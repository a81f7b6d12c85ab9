// The operations of the field in four full limbs, for tests that choose the limbs themselves.
#include "curve/field25519_mulx.h"

using curve::Field64;

extern "C" void operations(u8* out, const u8* left, const u8* right) {
  const Field64 a = Field64::from(Words256::load(left)), b = Field64::from(Words256::load(right));
  const Field64 results[] = {a, a + b, a - b, a * b, a.square(), times_small(a, ~0u)};
  for (const Field64& each : results) each.canonical().store(out), out += 32;
}
