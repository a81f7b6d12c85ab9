// The arithmetic that every field kernel is written in. Each family has a type that supplies
//
//   Word, PER_WORD                  how elements are stored
//   Element                         the type that holds one element in a register
//   add, subtract, multiply         of two elements, or of two vectors of them
//   invert                          of each of some words
//   prepare(operand, vector)        a vector, in the form in which it is multiplied fastest
//   factor(element)                 and an element likewise
//   add_product(sum, factor, operand)
//
// For the matrix product of product.h, it or a type derived from it also supplies
//
//   Packed, Sum                     how a word of the left factor and a vector of sums are kept
//   pack(word)                      what is done to the left factor first, if Packed is not Word
//   finish(sum)                     and to the sums last
//   TILE_ROWS, TILE_VECTORS, STEP   the sums that stay in registers, and how many terms are added
//                                   to each at a time
//   QUARTER_CYCLES                  in GF(2^m), about how long add_product takes
//   bound, MACS_PER_BOUND           the instruction that bounds the product, and what it is worth
#pragma once
#include "field/arithmetic/gf2.h"
#include "field/arithmetic/gf2m.h"
#include "field/arithmetic/gf2w.h"
#include "field/arithmetic/gfp.h"
#include "field/arithmetic/gfp64.h"
#include "field/arithmetic/gfpm.h"
