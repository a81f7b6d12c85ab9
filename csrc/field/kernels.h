// Builds every kernel for one instruction set.
#pragma once
#include "field/arithmetic.h"
#include "field/elementwise.h"
#include "field/floats.h"
#include "field/product.h"
#include "field/product_by_bytes.h"
#include "field/product_by_residues.h"
#include "field/reduce.h"
#include "field/stacks.h"
#include "field/sums.h"
#include "field/weights.h"

namespace field {
namespace {

template <class Arithmetic>
i64 probe(const Field&, int repeats) {
  using Vector = typename Arithmetic::Vector;
  constexpr int CHAINS = 12;  // So many hide the instruction's latency.
  Vector* const memory = static_cast<Vector*>(workspace());
  Vector chains[CHAINS];
  for (int c = 0; c < CHAINS; c++) chains[c] = memory[CHAINS + c];
  for (int i = 0; i < repeats; i++) {
    FW_UNROLL
    for (int c = 0; c < CHAINS; c++)
      chains[c] = Arithmetic::held(Arithmetic::bound(chains[c], memory[c % 2]));
  }
  for (int c = 0; c < CHAINS; c++) memory[CHAINS + c] = chains[c];
  return i64(repeats) * CHAINS * Arithmetic::MACS_PER_BOUND;
}

// Returns the kernels that an arithmetic gives, with the product, its probe and the power as given.
template <class Arithmetic>
constexpr Kernels kernels_of(
    decltype(Kernels::product) product, decltype(Kernels::probe) probe,
    decltype(Kernels::power) power,
    decltype(Kernels::elementwise) elementwise = apply_elementwise<Arithmetic>) {
  return {product,
          reduce_block<Arithmetic>,
          reduce_stack<Arithmetic>,
          elementwise,
          power,
          accumulate<Arithmetic>,
          sum_rows<Arithmetic>,
          weigh_rows<Arithmetic>,
          weigh_columns<Arithmetic>,
          probe};
}

// These are the kernels of GF(2), which use this arithmetic in products.
template <class Isa, class Product = SubsetSums<Gf2<Isa>>, class ProductBand = Band<Product>>
constexpr Kernels BIT_KERNELS = kernels_of<Gf2<Isa>>(product<ProductBand>, probe<Product>, nullptr);

template <class Arithmetic>
constexpr Kernels prime_kernels(decltype(Kernels::product) product,
                                decltype(Kernels::probe) probe) {
  return kernels_of<Arithmetic>(product, probe, power_modulo_prime<Arithmetic>,
                                apply_elementwise<Arithmetic, invert_modulo_prime<Arithmetic>>);
}

template <class Isa, class Product>
constexpr Kernels narrow_prime_kernels() {
  Kernels kernels = prime_kernels<Gfp<Isa>>(product<Band<Product>>, nullptr);
  if constexpr (Product::MACS_PER_BOUND > 0) kernels.probe = probe<Product>;
  return kernels;
}

// These are the product and the probe of GF2W.
template <class Bytes, class Maps>
struct WideBinary {
  static constexpr auto multiply = product_by_bytes<Bytes, Maps>;

  static i64 bound(const Field& field, int repeats) {
    return probe<Bytes>(field, repeats) / field.byte_plan.terms;
  }
};

// These are those of GFP64. Residues need an instruction for pairs, and sides that repay
// converting.
template <class Isa>
struct WidePrime {
  static constexpr int LEAST_SIDE = 32;

  static void multiply(const Field& field, Window c, Window a, Window b, Update update) {
    if constexpr (Isa::MULTIPLIES_PAIRS)
      if (smaller<i64>(smaller(c.rows, b.rows), c.columns / sizeof(u64)) >= LEAST_SIDE)
        return product_by_residues<ResiduesOfIntegers<Isa>, Residues<Isa, 2>>(field, c, a, b,
                                                                              update);
    product<Band<Gfp64ByLimbs<Isa>>>(field, c, a, b, update);
  }

  static i64 bound(const Field& field, int repeats) {
    if constexpr (Isa::MULTIPLIES_PAIRS)
      return probe<Residues<Isa, 2>>(field, repeats) / field.residue_plan.count;
    else
      return probe<Gfp64ByLimbs<Isa>>(field, repeats);
  }
};

// These are those of GFPM. A lane holds four residues if their sums allow.
template <class Isa>
struct OddExtension {
  static bool takes_four(const Field& field) {
    return ResiduePlan::DEPTH / 2 * (field.digits.p - 1) * (field.digits.p - 1) < 1 << 16;
  }

  static void multiply(const Field& field, Window c, Window a, Window b, Update update) {
    using Conversions = ResiduesOfPolynomials<Isa>;
    (takes_four(field)
         ? product_by_residues<Conversions, Residues<Isa, 4>>
         : product_by_residues<Conversions, Residues<Isa, 2>>)(field, c, a, b, update);
  }

  static i64 bound(const Field& field, int repeats) {
    const auto run = takes_four(field) ? probe<Residues<Isa, 4>> : probe<Residues<Isa, 2>>;
    return run(field, repeats) / field.residue_plan.count;
  }
};

// `Bytes` is the arithmetic of GF(2^m), and `Shorts` that of products modulo a short prime. `Maps`
// is an arithmetic of GF(2^m) that takes each constant from the field's tables.
template <class Isa, class Bytes, class Shorts = Gfp<Isa>, class Maps = Bytes>
constexpr InstructionSet instruction_set(const char* name, Kernels bits = BIT_KERNELS<Isa>) {
  using Wide = WideBinary<Bytes, Maps>;
  return {name,
          {bits, kernels_of<Bytes>(product<Band<Bytes>>, probe<Bytes>, power_by_logarithms),
           narrow_prime_kernels<Isa, Shorts>(), narrow_prime_kernels<Isa, Gfp<Isa>>(),
           kernels_of<Gf2w<Isa>>(Wide::multiply, Wide::bound, power_by_logarithms),
           prime_kernels<Gfp64<Isa>>(WidePrime<Isa>::multiply, WidePrime<Isa>::bound),
           kernels_of<Gfpm<Isa>>(OddExtension<Isa>::multiply, OddExtension<Isa>::bound,
                                 power_by_logarithms)},
          FLOAT_KERNELS<float>,
          FLOAT_KERNELS<double>};
}

}  // namespace
}  // namespace field
