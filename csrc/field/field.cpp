// The constants of a field, and the kernels' workspace.
#include "field/field.h"

#include <sys/mman.h>

#include <memory>
#include <new>
#include <stdexcept>

namespace field {
namespace {

void require_order(bool is_served) {
  if (!is_served) throw std::invalid_argument("these kernels serve no field of that order");
}

// Returns p^-1 modulo 2^64.
u64 odd_inverse(u64 p) {
  u64 inverse = p;  // Three bits are right, and each of Newton's steps doubles them.
  for (int bits = 3; bits < 64; bits *= 2) inverse *= 2 - p * inverse;
  return inverse;
}

// `times_generator` is called with each power of the generator in turn.
template <class Step>
void fill_logarithms(Field& field, u32 order, Step times_generator) {
  const u32 period = order - 1, words = field.word_bytes == 1 ? 1 << 8 : 1 << 16;
  field.table_memory = std::make_unique<u16[]>(2 * words + 2 * period);
  u16 *const logarithms = field.table_memory.get(), *const inverses = logarithms + words;
  u16* const powers = inverses + words;
  for (u32 i = 0, power = 1; i < period; i++) {
    logarithms[power] = i, powers[i] = powers[period + i] = power;
    power = times_generator(power);
    if (power >= order || (power == 1) != (i == period - 1))
      throw std::invalid_argument("the generator is no primitive element");
  }
  for (u32 i = 0; i < period; i++) inverses[powers[i]] = powers[period - i];
  field.tables = {logarithms, powers, period};
  field.wide_inverses = inverses;
}

u32 times_x(const Field& field, u32 a) { return smaller(2 * a, 2 * a ^ field.polynomial); }

void set_up_binary_extension(Field& field, u32 order, u32 generator) {
  field.degree = __builtin_ctz(order);
  if (generator)
    fill_logarithms(field, order, [&](u32 a) {
      u32 product = 0;
      for (u32 bits = generator; bits; bits /= 2, a = times_x(field, a)) product ^= a * (bits & 1);
      return product;
    });
}

// Returns the cheapest way to divide each number below `end` by p. It is enough to try each
// multiple of p and the number before it.
Field::Divisor divisor(u32 p, u32 end) {
  for (u16 increment = 0; increment < 2; increment++)
    for (u16 shift = increment; (65536u << shift) / p < 65535; shift++) {
      const u16 multiplier = (65536u << shift) / p + 1 - increment;
      const auto divides = [&](u32 n) {
        return (n + increment) * multiplier >> (16 + shift) == n / p;
      };
      u32 n = 0;
      while (n < end && divides(n) && divides(n + p - 1)) n += p;
      if (n >= end) return {increment, multiplier, shift};
    }
  throw std::invalid_argument("these kernels serve no field of that order");
}

void set_up_odd_extension(Field& field, u32 order, u32 generator) {
  u32 p = 3, degree = 0, top = 1;
  while (order % p) p += 2;
  for (; top * p < order; top *= p) degree++;
  require_order(degree++ && top * p == order);
  const gfpm::Digits digits = field.digits = {p, degree, u32((1ull << 32) / p + 1)};
  field.degree = degree, field.divisor = divisor(p, order);
  for (u32 i = 0, place = 1; i <= degree; i++, place *= p) field.places[i] = place * 0x10001;

  // Row i holds the digits of the generator times x^i.
  u32 rows[gfpm::MOST_DIGITS][gfpm::MOST_DIGITS], wrapped[2][gfpm::MOST_DIGITS];
  const auto shift = [&](u32* out, const u32* in) {
    for (u32 j = 0; j < degree; j++)
      out[j] = ((j ? in[j - 1] : 0) + in[degree - 1] * wrapped[0][j]) % p;
  };
  for (u32 j = 0, tail = field.polynomial; j < degree; j++)
    rows[0][j] = digits.take(generator), wrapped[0][j] = (p - digits.take(tail)) % p;
  for (u32 i = 1; i < degree; i++) shift(rows[i], rows[i - 1]);
  shift(wrapped[1], wrapped[0]);
  for (u32 i = 0; i < 2; i++)
    for (u32 j = 0; j < degree; j++) field.wrapped_digits[i][j] = wrapped[i][j] * 0x10001;

  fill_logarithms(field, order, [&](u32 a) {
    u32 sums[gfpm::MOST_DIGITS] = {}, product = 0;
    for (u32 i = 0; i < degree; i++)
      for (u32 j = 0, digit = digits.take(a); j < degree; j++) sums[j] += digit * rows[i][j];
    for (u32 j = degree; j--;) product = product * p + digits.take(sums[j]);
    return product;
  });
}

void fill_byte_tables(Field& field, u32 order) {
  for (u32 constant = 0; constant < order; constant++) {
    u8 images[8];
    for (u32 bit = 0, image = constant; bit < 8; bit++, image = times_x(field, image))
      images[bit] = image;
    field.set_linear_map(constant, images);
    if (field.wide_inverses) field.inverses[constant] = field.wide_inverses[constant];
  }
}

// No page of it is touched before a kernel needs it.
template <int SIZE>
void* memory_of_thread() {
  struct alignas(LARGEST_VECTOR) Memory {
    u8 bytes[SIZE];
  };
  static thread_local const std::unique_ptr<Memory> own(new Memory);
  return own.get();
}

// Touching fresh memory takes less time in pages of this size.
constexpr std::align_val_t HUGE_PAGE{2 << 20};

void* huge_pages(i64 bytes) {
  void* const memory = operator new(bytes, HUGE_PAGE);
#ifdef MADV_HUGEPAGE
  madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

}  // namespace

Field::Field(Family family, u64 order, u64 polynomial, u32 generator, Formula formula)
    : family(family), polynomial(polynomial) {
  switch (family) {
    case GF2:
      require_order(order == 2);
      per_word = 8;
      break;
    case GF2M:
      require_order(order > 2 && 256 % order == 0);
      set_up_binary_extension(*this, order, generator);
      fill_byte_tables(*this, order);
      plan_bits(*this, formula);
      break;
    case GF2W:
      require_order(order > 256 && 65536 % order == 0 && generator);
      word_bytes = sizeof(u16);
      set_up_binary_extension(*this, order, generator);
      plan_bits(*this, formula);
      plan_bytes(*this);
      break;
    case GFPM:
      require_order(order > 2 && order % 2 && order < 65536);
      word_bytes = sizeof(u16);
      set_up_odd_extension(*this, order, generator);
      plan_residues_of_polynomials(*this, formula);
      break;
    case GFP64:
      require_order(order >> 31 && order % 2);
      word_bytes = sizeof(u64);
      wide_prime = {order, odd_inverse(order), u64(-static_cast<unsigned __int128>(order) % order)};
      plan_residues_of_integers(*this);
      break;
    case SHORT_GFP:
    case LONG_GFP:
      require_order(order > 2 && order % 2 && order >> (family == SHORT_GFP ? 16 : 31) == 0);
      word_bytes = sizeof(u32);
      prime = {u32(order), u32(odd_inverse(order)), u32(-order % order)};
      if (generator && family == SHORT_GFP)
        fill_logarithms(*this, order, [&, factor = prime.factor(generator)](u32 a) {
          return prime.times(factor, a);
        });
      break;
    default:
      require_order(false);
  }
}

void Field::set_linear_map(u8 constant, const u8 (&images)[8]) {
  NibbleProducts& products = nibble_products[constant];
  for (u32 nibble = 1; nibble < 16; nibble++) {
    const int lowest = __builtin_ctz(nibble), rest = nibble & (nibble - 1);
    products.low[nibble] = products.low[rest] ^ images[lowest];
    products.high[nibble] = products.high[rest] ^ images[4 + lowest];
  }
  u64 matrix = 0;
  for (int term = 0; term < 8; term++)
    for (int bit = 0; bit < 8; bit++)
      matrix |= u64(images[term] >> bit & 1) << (8 * (7 - bit) + term);
  bit_matrices[constant] = matrix;
}

void* workspace() { return memory_of_thread<BLOCK_BYTES>(); }
void* thin_workspace() { return memory_of_thread<THIN_BYTES>(); }
void* large_workspace() { return memory_of_thread<LARGE_BYTES>(); }

Scratch::Scratch(i64 bytes)
    : data(static_cast<u8*>(bytes <= LARGE_BYTES ? large_workspace() : huge_pages(bytes))) {}

Scratch::~Scratch() {
  if (data != large_workspace()) operator delete(data, HUGE_PAGE);
}

}  // namespace field
