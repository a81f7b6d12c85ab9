// The plans of the products that go through smaller fields.
#include <cmath>
#include <stdexcept>

#include "field/field.h"
#include "shared/gf2m.h"

namespace field {
namespace {

// These are the linear maps of one term: the images of each bit of an element, and of a byte.
struct Images {
  u32 forms[16], weights[8];
};

void add_term(BytePlan& plan, u32 polynomial, const Images& images) {
  const int term = plan.terms++;
  plan.field_memory[term] =
      std::make_unique<Field>(GF2M, 1 << (31 - __builtin_clz(polynomial)), polynomial);
  plan.fields[term] = plan.field_memory[term].get();
  u8 maps[BytePlan::MAPS][8];
  for (int bit = 0; bit < 8; bit++) {
    maps[BytePlan::FROM_LOW][bit] = images.forms[bit];
    maps[BytePlan::FROM_HIGH][bit] = images.forms[8 + bit];
    maps[BytePlan::TO_LOW][bit] = images.weights[bit];
    maps[BytePlan::TO_HIGH][bit] = images.weights[bit] >> 8;
  }
  for (int i = 0; i < BytePlan::MAPS; i++)
    plan.map_memory->set_linear_map(term * BytePlan::MAPS + i, maps[i]);
}

// With g the generator, an element is u + v g for some u and v of the subfield of half the degree.
// Karatsuba's three products are of u, v and u + v.
void plan_over_subfield(Field& field) {
  const Logarithms tables = field.tables;
  const u32 half = field.degree / 2, order = 1 << half, g = tables.powers[1];
  const auto basis = [&](u32 i) { return tables.powers[i * (order + 1)]; };
  u32 elements[256] = {}, polynomial = order;  // A byte holds coordinates in that basis.
  for (u32 byte = 1; byte < order; byte++) {
    elements[byte] = elements[byte & (byte - 1)] ^ basis(__builtin_ctz(byte));
    if (elements[byte] == basis(half)) polynomial |= byte;
  }
  Images terms[3] = {};
  for (u32 v = 0; v < order; v++)
    for (u32 u = 0, multiple = tables.multiply(elements[v], g); u < order; u++)
      if (const u32 element = elements[u] ^ multiple; element && !(element & (element - 1))) {
        const int bit = __builtin_ctz(element);
        terms[0].forms[bit] = u, terms[1].forms[bit] = v, terms[2].forms[bit] = u ^ v;
      }
  const u32 weights[3] = {1 ^ g, tables.multiply(g, g) ^ g, g};
  for (int t = 0; t < 3; t++) {
    for (u32 bit = 0; bit < half; bit++)
      terms[t].weights[bit] = tables.multiply(basis(bit), weights[t]);
    add_term(field.byte_plan, polynomial, terms[t]);
  }
}

// A product of polynomials is fixed by its remainders modulo enough others of degree 8.
void plan_by_remainders(Field& field) {
  constexpr u32 MODULI[BytePlan::MOST_TERMS] = {0x11B, 0x11D, 0x12B, 0x12D};
  const int count = divide_up(2 * field.degree - 1, 8);
  for (int t = 0; t < count; t++) {
    const gf2m::Modulus modulus = {MODULI[t], 8};
    u32 others = 1, remainder = 1;  // The product of the other moduli is taken in both fields.
    for (int s = 0; s < count; s++)
      if (s != t) {
        others = field.tables.multiply(others, MODULI[s]);
        remainder = modulus.multiply(remainder, MODULI[s] ^ MODULI[t]);
      }
    Images images;
    for (u32 bit = 0, power = 1; bit < 16; bit++, power = modulus.times_x(power))
      images.forms[bit] = power;
    for (int bit = 0; bit < 8; bit++)
      images.weights[bit] =
          field.tables.multiply(others, u8(modulus.multiply(modulus.invert(remainder), 1 << bit)));
    add_term(field.byte_plan, MODULI[t], images);
  }
}

constexpr u32 twice(u32 value) { return value * 0x10001; }

ResiduePlan::Term* allocate(ResiduePlan& plan, int count) {
  plan.count = count, plan.memory = std::make_unique<ResiduePlan::Term[]>(count);
  plan.terms = plan.memory.get();
  return plan.memory.get();
}

void set_modulus(ResiduePlan::Term& term, u32 modulus) {
  term.modulus = twice(modulus), term.reciprocal = twice(65536 / modulus);
  term.low_reciprocal = (1 - 0x1p-21) / modulus;
}

}  // namespace

void plan_bits(Field& field, Formula formula) {
  if (formula.terms > BitPlan::MOST_TERMS)
    throw std::invalid_argument("the formula has too many terms");
  BitPlan& plan = field.bit_plan;
  for (const i64* row = formula.rows; plan.terms < formula.terms; row += 2 * field.degree) {
    u16 &form = plan.forms[plan.terms], &weight = plan.weights[plan.terms];
    for (int i = 0; i < field.degree; i++)
      form |= (row[i] & 1) << i, weight |= (row[field.degree + i] & 1) << i;
    if (!form || !weight) throw std::invalid_argument("a term of the formula is zero");
    plan.terms++;
  }
}

void plan_bytes(Field& field) {
  field.byte_plan.map_memory = std::make_unique<Field>(GF2, 2);  // Its tables start empty.
  field.byte_plan.maps = field.byte_plan.map_memory.get();
  (field.degree % 2 ? plan_by_remainders : plan_over_subfield)(field);
}

void plan_residues_of_integers(Field& field) {
  // These are the largest primes whose residues, taken nearest to zero, have sums that fit an int.
  constexpr u32 MODULI[] = {5791, 5783, 5779, 5749, 5743, 5741, 5737, 5717, 5711, 5701, 5693};
  static_assert(u64(ResiduePlan::DEPTH) * (MODULI[0] / 2) * (MODULI[0] / 2) < 1u << 31);
  const gfp64::Modulus prime = field.wide_prime;
  // Their product must be twice the largest sum, which all of them exceed for any prime.
  int count = 0;
  for (double bits = 2 * std::log2(prime.p) + std::log2(2 * ResiduePlan::DEPTH); bits > 0;)
    bits -= std::log2(MODULI[count++]);

  ResiduePlan::Term* const terms = allocate(field.residue_plan, count);
  for (int t = 0; t < count; t++) {
    ResiduePlan::Term& term = terms[t];
    const u32 modulus = MODULI[t];
    set_modulus(term, modulus);
    term.fraction = twice((1 << (16 + ResiduePlan::FRACTION_BITS)) / modulus);
    term.wide_weight = prime.factor(1).scaled;
    u32 others = 1, inverse = 1;
    for (int s = 0; s < count; s++)
      if (s != t) {
        others = others * MODULI[s] % modulus;
        term.wide_weight = prime.multiply(term.wide_weight, MODULI[s]);
      }
    while (inverse * others % modulus != 1) inverse++;
    for (const auto side : {ResiduePlan::LEFT, ResiduePlan::RIGHT}) {
      u32 place = side == ResiduePlan::LEFT ? inverse : 1;
      for (auto& each : term.places[side]) {
        each = {twice(place), twice((place << 16) / modulus)};
        place = (place << 16) % modulus;
      }
    }
  }
  field.residue_plan.wrap_weight =
      prime.subtract(0, prime.multiply(terms[0].wide_weight, MODULI[0]));
}

void plan_residues_of_polynomials(Field& field, Formula formula) {
  const u32 p = field.digits.p;
  if (formula.terms < 1 || formula.terms > ResiduePlan::MOST_TERMS)
    throw std::invalid_argument("the formula has too few or too many terms");
  ResiduePlan::Term* const terms = allocate(field.residue_plan, formula.terms);
  for (int t = 0; t < formula.terms; t++) {
    const i64 *const form = formula.rows + 2 * t * field.degree, *const weight =
                                                                     form + field.degree;
    set_modulus(terms[t], p);
    u64 largest = 0;
    for (int i = 0; i < field.degree; i++) {
      terms[t].form[i] = twice(u64(form[i]) % p), terms[t].weight[i] = twice(u64(weight[i]) % p);
      largest += u16(terms[t].form[i]) * (p - 1);
    }
    if (largest >> 16) throw std::invalid_argument("a form of the formula is too large");
  }
  // A term's result is at most p + 10, so one weighted result and a digit fit 16 bits.
  field.residue_plan.reduces_each_term = formula.terms * (p + 10) * (p - 1) >> 16;
}

}  // namespace field
