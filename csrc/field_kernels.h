// Builds every kernel for one instruction set.
#pragma once
#include "field_arithmetic.h"
#include "field_combine.h"
#include "field_floats.h"
#include "field_product.h"
#include "field_reduce.h"

namespace field {
namespace {

template <class Arithmetic>
void multiply_elements(const Field& field, u8* out, const u8* a, const u8* b, i64 bytes) {
  const Arithmetic arithmetic(field);
  for (i64 i = 0; i < bytes; i += Arithmetic::BYTES) {
    const i64 count = smaller<i64>(Arithmetic::BYTES, bytes - i);
    const auto x = Arithmetic::load(a + i, count), y = Arithmetic::load(b + i, count);
    Arithmetic::store(out + i, arithmetic.multiply(x, y), count);
  }
}

template <class Arithmetic>
void invert_elements(const Field& field, u8* out, const u8* a, i64 bytes) {
  constexpr int WORD = sizeof(typename Arithmetic::Word);
  const Arithmetic arithmetic(field);
  for (i64 i = 0; i < bytes; i += MOST_INVERSES * WORD)
    arithmetic.invert(out + i, a + i, smaller<i64>(MOST_INVERSES, (bytes - i) / WORD));
}

// `bound` is the one instruction that bounds a product, and is worth MACS_PER_BOUND multiply-adds.
template <class Arithmetic>
i64 probe(int repeats) {
  using Vector = typename Arithmetic::Vector;
  constexpr int CHAINS = 12;  // Enough to hide its latency.
  Vector* const memory = static_cast<Vector*>(workspace());
  Vector chains[CHAINS];
  for (int c = 0; c < CHAINS; c++) chains[c] = memory[CHAINS + c];
  for (int i = 0; i < repeats; i++) {
    FW_UNROLL
    for (int c = 0; c < CHAINS; c++) chains[c] = Arithmetic::bound(chains[c], memory[c % 2]);
  }
  for (int c = 0; c < CHAINS; c++) memory[CHAINS + c] = chains[c];
  return i64(repeats) * CHAINS * Arithmetic::MACS_PER_BOUND;
}

// `Bytes` is the arithmetic of GF(2^m), and `Bits` that of the product in GF(2).
template <class Isa, class Bytes, class Bits = SubsetSums<Gf2<Isa>>, class BitBand = Band<Bits>>
constexpr InstructionSet instruction_set(const char* name) {
  using Residues = Gfp<Isa>;
  return {name,
          {{product<BitBand>, reduce_block<Gf2<Isa>>, reduce_stack<Gf2<Isa>>, nullptr, nullptr,
            probe<Bits>},
           {product<Band<Bytes>>, reduce_block<Bytes>, reduce_stack<Bytes>,
            multiply_elements<Bytes>, invert_elements<Bytes>, probe<Bytes>},
           {product<Band<Residues>>, reduce_block<Residues>, reduce_stack<Residues>,
            multiply_elements<Residues>, invert_elements<Residues>, nullptr}},
          combine<Bytes>,
          FLOAT_KERNELS<float>,
          FLOAT_KERNELS<double>};
}

}  // namespace
}  // namespace field
