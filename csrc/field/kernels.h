// Builds every kernel for one instruction set.
#pragma once
#include "field/arithmetic.h"
#include "field/elementwise.h"
#include "field/floats.h"
#include "field/product.h"
#include "field/product_by_bytes.h"
#include "field/product_by_integers.h"
#include "field/product_by_planes.h"
#include "field/product_by_residues.h"
#include "field/product_by_terms.h"
#include "field/product_of_few_columns.h"
#include "field/reduce.h"
#include "field/reduce_bits.h"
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

// Returns the kernels that an arithmetic gives, and the others as given.
template <class Arithmetic>
constexpr Kernels kernels_of(
    decltype(Kernels::product) product, decltype(Kernels::probe) probe,
    decltype(Kernels::power) power,
    decltype(Kernels::elementwise) elementwise = apply_elementwise<Arithmetic>,
    decltype(Kernels::reduce_block) block = reduce_block<Arithmetic>,
    decltype(Kernels::reduce_stack) stack = reduce_stack<Arithmetic>,
    decltype(Kernels::factor) factor = nullptr) {
  return {product,
          block,
          stack,
          factor,
          elementwise,
          power,
          accumulate<Arithmetic>,
          sum_rows<Arithmetic>,
          weigh_rows<Arithmetic>,
          weigh_columns<Arithmetic>,
          probe};
}

template <class Isa, class Bits>
constexpr Kernels bit_kernels() {
  return kernels_of<Gf2<Isa>>(
      product_of_any_width<Isa, Gf2<Isa>, product_of_bits<Bits>, Bits::FEW_BYTES>, probe<Bits>,
      nullptr, apply_elementwise<Gf2<Isa>>, reduce_block_of_bits<Bits>,
      reduce_stack_of_bits<Isa, Bits>, factor_bits<Bits>);
}

template <class Arithmetic>
constexpr Kernels prime_kernels(decltype(Kernels::product) product,
                                decltype(Kernels::probe) probe) {
  return kernels_of<Arithmetic>(product, probe, power_modulo_prime<Arithmetic>,
                                apply_elementwise<Arithmetic, invert_modulo_prime<Arithmetic>>);
}

// These are the products and the probe of GF2M and GF2W.
template <class Isa, class Bits, class Bytes, class Maps>
struct BinaryExtension {
  static constexpr int CYCLES = Bytes::QUARTER_CYCLES;
  static constexpr auto narrow = product_of_any_width<
      Isa, Gf2m<Isa>, product_by_planes<Bits, u8, CYCLES, product<Band<Bytes>>>, Bytes::FEW_BYTES>;
  // A vector of 16-bit elements takes three or four halves of vectors of bytes.
  static constexpr auto wide = product_by_terms<
      Gf2w, Isa, 32, 3,
      product_by_planes<Bits, u16, 2 * CYCLES, product_by_bytes<Bytes, Maps, narrow>>>;

  static i64 bound(const Field& field, int repeats) {
    return probe<Bits>(field, repeats) / (field.bit_plan.terms ? field.bit_plan.terms : 1);
  }
};

// These are those of SHORT_GFP and LONG_GFP, where one instruction multiplies pairs.
template <class Isa>
struct NarrowPrime {
  // Calls `use` with the fastest way that suits the prime.
  template <class Use>
  static FW_INLINE auto with_way(const Field& field, Use use) {
    if (field.family == LONG_GFP) return use(GfpByLongs<Isa>(field));
    if (GfpByQuads<Isa>::run_of(field.prime.p) >= LEAST_RUN) return use(GfpByQuads<Isa>(field));
    if (GfpByPairs<Isa>::run_of(field.prime.p) >= LEAST_RUN) return use(GfpByPairs<Isa>(field));
    return use(GfpByLimbs<Isa>(field));
  }

  static void multiply(const Field& field, Window c, Window a, Window b, Update update) {
    with_way(field, [&](const auto& way) { ProductByIntegers(way).run(c, a, b, update); });
  }

  static i64 bound(const Field& field, int repeats) {
    return with_way(field, [&](auto way) { return probe<BoundOf<decltype(way)>>(field, repeats); });
  }

  static constexpr Kernels kernels() {
    if constexpr (Isa::MULTIPLIES_PAIRS)
      return prime_kernels<Gfp<Isa>>(product_by_terms<Gfp, Isa, 6, 3, multiply>, bound);
    else
      return prime_kernels<Gfp<Isa>>(product<Band<Gfp<Isa>>>, nullptr);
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

// `Bytes` is the arithmetic of GF(2^m), and `Bits` the band of a product in GF(2). `Maps` is an
// arithmetic of GF(2^m) that takes each constant from the field's tables.
template <class Isa, class Bytes, class Bits = BandOfTables<Isa>, class Maps = Bytes>
constexpr InstructionSet instruction_set(const char* name) {
  using Binary = BinaryExtension<Isa, Bits, Bytes, Maps>;
  return {name,
          {bit_kernels<Isa, Bits>(),
           kernels_of<Bytes>(Binary::narrow, Binary::bound, power_by_logarithms),
           NarrowPrime<Isa>::kernels(), NarrowPrime<Isa>::kernels(),
           kernels_of<Gf2w<Isa>>(Binary::wide, Binary::bound, power_by_logarithms),
           prime_kernels<Gfp64<Isa>>(WidePrime<Isa>::multiply, WidePrime<Isa>::bound),
           kernels_of<Gfpm<Isa>>(product_by_terms<Gfpm, Isa, 96 / Isa::SHORTS, 64 / Isa::SHORTS,
                                                  OddExtension<Isa>::multiply>,
                                 OddExtension<Isa>::bound, power_by_logarithms)},
          transpose<Isa, 8>,
          FLOAT_KERNELS<float>,
          FLOAT_KERNELS<double>};
}

}  // namespace
}  // namespace field
