// How a product in a large field becomes several products in small ones, which are its terms.
#pragma once
#include <memory>

#include "shared/base.h"
#include "shared/gfpm.h"

namespace field {

struct Field;

// This is the plan of product_by_planes.h. Bit i of a term's form or weight stands for plane i.
struct BitPlan {
  static constexpr int MOST_TERMS = 64;

  int terms = 0;
  u16 forms[MOST_TERMS]{}, weights[MOST_TERMS]{};
};

// This is the plan of product_by_bytes.h.
struct BytePlan {
  static constexpr int MOST_TERMS = 4;
  // Each term has a linear map from each byte of an element, and one to each byte of the result.
  enum Map { FROM_LOW, FROM_HIGH, TO_LOW, TO_HIGH, MAPS };

  int terms = 0;
  // In `maps`, the tables of the constant MAPS t + i are those of term t's map i.
  const Field *fields[MOST_TERMS]{}, *maps = nullptr;
  std::unique_ptr<Field> field_memory[MOST_TERMS], map_memory;
};

// This is the plan of product_by_residues.h. Each u32 holds its value in both halves.
struct ResiduePlan {
  // So many products of residues are summed before a reduction.
  static constexpr int DEPTH = 256;
  static constexpr int MOST_TERMS = 32, FRACTION_BITS = 8;
  enum Side { LEFT, RIGHT };

  struct Term {
    u32 modulus, reciprocal;  // The second is 2^16 / modulus.
    float low_reciprocal;     // This is a little below 1 / modulus.

    // In GF(p^m), these are the multiple of each digit and the digits of the weight.
    u32 form[gfpm::MOST_DIGITS], weight[gfpm::MOST_DIGITS];

    // Modulo a wide prime, this is each side's multiple of each digit, and that times 2^16 /
    // modulus.
    struct {
      u32 value, quotient;
    } places[2][4];
    u32 fraction;     // This is 2^(16 + FRACTION_BITS) / modulus.
    u64 wide_weight;  // This is the product of the other moduli and 2^64, modulo p.
  };

  int count = 0;
  std::unique_ptr<Term[]> memory;
  const Term* terms = nullptr;
  bool reduces_each_term = false;  // This says that the weighted sums would overflow otherwise.
  u64 wrap_weight = 0;             // This is the product of all the moduli and -2^64, modulo p.
};

// In GF(p^m), a b is the sum of f(a) f(b) w over some terms. Each has a row here, with the multiple
// of each digit in its form f and then the digits of its weight w.
struct Formula {
  const i64* rows;
  i64 terms;
};

// Each of these needs the other constants of its field.
void plan_bits(Field& field, Formula formula);
void plan_bytes(Field& field);
void plan_residues_of_integers(Field& field);
void plan_residues_of_polynomials(Field& field, Formula formula);

}  // namespace field
