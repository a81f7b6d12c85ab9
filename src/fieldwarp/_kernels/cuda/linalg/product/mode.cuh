// What a kernel does with a product and the matrix that is there.
#pragma once
#include "linalg/arithmetic/fields.cuh"

namespace product {

enum Mode : i64 { ASSIGN, ADD, SUBTRACT };

template <class Field>
FW_INLINE WordOf<Field> combined(const Field& field, Mode mode, WordOf<Field> old,
                                 WordOf<Field> product) {
  return mode == SUBTRACT ? field.subtract(old, product) : field.add(old, product);
}

// Does the same with a few words of a product, and a row of C from byte `at` on.
template <class Field, class Part>
FW_INLINE Part combined(const Field& field, Mode mode, const Window& c, i64 row, i64 at,
                        Part product) {
  const auto old = Part::load(c.row(row), c.columns, at);
  FW_UNROLL
  for (int w = 0; w < Part::BYTES / sizeof(WordOf<Field>); w++)
    product.word[w] = combined(field, mode, old.word[w], product.word[w]);
  return product;
}

// Brings a few words of a product into a row of C, from byte `at` on.
template <class Field, class Part>
FW_INLINE void deliver(const Field& field, Mode mode, const Window& c, i64 row, i64 at,
                       Part product) {
  if (row >= c.rows || at >= c.columns) return;
  if (mode != ASSIGN) product = combined(field, mode, c, row, at, product);
  product.store(c.row(row), c.columns, at);
}

}  // namespace product
