// Constant-time multiplication of the Ed25519 base point, written once for both processors.
//
// Each processor supplies
//   a Field: integers modulo 2^255 - 19, with + - * and square(); Field::from(Words256),
//            canonical() and Field::choose(mask, if_set, if_clear);
//   a Table: WINDOW_BITS, and pick(window, index), which returns the Addend of
//            (index + 1) 2^(WINDOW_BITS window) B without showing `index` to the memory system.
#pragma once
#include "shared/constant_time.h"
#include "shared/sha512.h"
#include "shared/words256.h"

namespace ed25519 {

// (X : Y : Z : T) stands for x = X / Z and y = Y / Z, with T = X Y / Z.
template <class Field>
struct Extended {
  Field x, y, z, t;
};

// An affine point as addition wants it: y + x, y - x and 2 d x y.
struct Addend {
  Words256 sum, difference, product;
};

// A point that waits for a shared inversion, with the product of the Z of those before it.
template <class Field>
struct alignas(16) Pending {
  Field x, y, z, earlier;
};

template <class Field>
FW_INLINE Field small_element(u32 value) {
  return Field::from(Words256{{value}});
}

template <class Field>
FW_INLINE Field square_times(Field a, int times) {
  FW_NO_UNROLL
  for (int i = 0; i < times; i++) a = a.square();
  return a;
}

// a^(p - 2), where p - 2 = (2^250 - 1) 2^5 + 11. Loops keep the code, and its compile time, small.
template <class Field>
FW_INLINE Field invert(const Field& a) {
  Field power = a;  // a^(2^n - 1), where n is the leading bits of 250.
  FW_NO_UNROLL
  for (int bit = 6; bit >= 0; bit--) {
    power = square_times(power, 250 >> (bit + 1)) * power;
    if (250 >> bit & 1) power = power.square() * a;
  }
  FW_NO_UNROLL
  for (int bit = 4; bit >= 0; bit--) {
    power = power.square();
    if (11 >> bit & 1) power = power * a;
  }
  return power;
}

// p + q, or p - q where the mask `negate` is set. The formula is complete: Z is never zero.
template <class Field>
FW_INLINE Extended<Field> add(const Extended<Field>& p, const Addend& q, u32 negate) {
  const Field sum = Field::from(q.sum), difference = Field::from(q.difference);
  const Field a = (p.y - p.x) * Field::choose(negate, sum, difference);
  const Field b = (p.y + p.x) * Field::choose(negate, difference, sum);
  const Field c = p.t * Field::from(q.product), d = p.z + p.z;
  const Field e = b - a, h = b + a, below = d - c, above = d + c;
  const Field f = Field::choose(negate, above, below), g = Field::choose(negate, below, above);
  return {e * f, g * h, f * g, e * h};
}

FW_INLINE Addend or_identity(Addend q, u32 identity) {
  FW_UNROLL
  for (int i = 0; i < 8; i++) {
    q.sum.word[i] = choose<u32>(identity, i == 0, q.sum.word[i]);
    q.difference.word[i] = choose<u32>(identity, i == 0, q.difference.word[i]);
    q.product.word[i] &= ~identity;
  }
  return q;
}

// Removes the lowest `bits` bits of a scalar, and returns them.
FW_INLINE u32 take_bits(Words256& scalar, int bits) {
  const u32 taken = scalar.word[0] & ((1u << bits) - 1);
  FW_UNROLL
  for (int i = 0; i < 7; i++)
    scalar.word[i] = scalar.word[i] >> bits | scalar.word[i + 1] << (32 - bits);
  scalar.word[7] >>= bits;
  return taken;
}

// Signed digits need room for one carry beyond the scalar's 256 bits.
FW_INLINE constexpr int window_count(int bits) { return 256 / bits + 1; }

// One addition a window and no doubling. Digits run from 1 - HALF to HALF.
template <class Field, class Table>
FW_INLINE Extended<Field> multiply_base(const Table& table, Words256 scalar) {
  constexpr u32 BITS = Table::WINDOW_BITS, HALF = 1 << (BITS - 1);
  const Field zero = small_element<Field>(0), one = small_element<Field>(1);
  Extended<Field> point = {zero, one, one, zero};
  u32 carry = 0;
  FW_NO_UNROLL
  for (int window = 0; window < window_count(BITS); window++) {
    const u32 digit = take_bits(scalar, BITS) + carry;
    carry = (HALF - digit) >> 31;
    const u32 negative = mask_of(carry), size = choose(negative, 2 * HALF - digit, digit);
    const Addend entry = table.pick(window, (size - 1) % HALF);
    point = add(point, or_identity(entry, mask_if_equal(size, 0)), negative);
  }
  return point;
}

FW_INLINE u32 reverse_bytes(u32 x) {
  return x << 24 | (x & 0xFF00) << 8 | (x >> 8 & 0xFF00) | x >> 24;
}

// RFC 8032, 5.1.5: the first half of the seed's SHA-512 digest, clamped.
FW_INLINE Words256 secret_scalar(const Words256& seed) {
  sha512::Block block = {};
  FW_UNROLL
  for (int i = 0; i < 8; i++)
    block.word[i / 2] |= u64(reverse_bytes(seed.word[i])) << (i % 2 ? 0 : 32);
  block.word[4] = 1ull << 63;
  block.word[15] = 8 * sizeof seed;
  sha512::State state;
  sha512::compress(state, block);
  Words256 scalar;
  FW_UNROLL
  for (int i = 0; i < 8; i++) scalar.word[i] = reverse_bytes(state.word[i / 2] >> (i % 2 ? 0 : 32));
  scalar.word[0] &= ~7u;
  scalar.word[7] = (scalar.word[7] & 0x3FFFFFFF) | 0x40000000;
  return scalar;
}

// Calls store(i, the encoding of scalar(i) B) for each i below `count`, with one inversion for all.
// Projective coordinates tell something of their scalar, so `pending` is left wiped.
template <class Field, class Table, class Scalar, class Store>
FW_INLINE void encode_base_multiples(const Table& table, int count, Pending<Field>* pending,
                                     Scalar scalar, Store store) {
  Field product = small_element<Field>(1);
  FW_NO_UNROLL
  for (int i = 0; i < count; i++) {
    const Extended<Field> point = multiply_base<Field>(table, scalar(i));
    pending[i] = {point.x, point.y, point.z, product};
    product = product * point.z;
  }
  Field inverse = invert(product);
  FW_NO_UNROLL
  for (int i = count - 1; i >= 0; i--) {
    const Pending<Field> point = pending[i];
    wipe(pending[i]);
    const Field scale = inverse * point.earlier;
    inverse = inverse * point.z;
    Words256 encoded = (point.y * scale).canonical();
    encoded.word[7] |= (point.x * scale).canonical().word[0] << 31;
    store(i, encoded);
  }
}

}  // namespace ed25519
