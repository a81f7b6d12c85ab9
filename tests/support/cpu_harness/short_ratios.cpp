// The steps of verification that depend on its hash, for tests that choose the hash themselves.
#include "curve/field25519.h"
#include "shared/curve/verify.h"

using namespace curve;

// Writes the ratio u / v of k, and the encoding of u A + v R.
extern "C" void steps(u8* out, const u8* k, const u8* a, const u8* r) {
  const auto [u, v] = short_ratio(Words256::load(k));
  Field51 slots[TwoPoints<Field51>::SLOT_ELEMENTS];
  const Share<Field51> share = {0, 1, 1, 0, 1, nullptr, slots};
  const TwoPoints<Field51> points = {share};
  Extended<Field51> p;
  for (int point = 0; point < 2; point++)
    decode(p, Words256::load(point ? r : a)), points.set(point, p);
  p = points.variable_time_sum(u, v);
  const Field51 scale = invert(p.z);
  u.store(out), v.store(out + 32), encode(p.x * scale, p.y * scale).store(out + 64);
}
