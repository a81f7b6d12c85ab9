// Matrix kernels on the CPU for every kind of finite field.
//
// Words are laid out as _backends/protocols/linalg.py says. A Window's `columns` and `stride` count
// bytes, whatever the field. Each instruction set has a file, such as avx2.cpp, that supplies its
// vector arithmetic and builds the templates of kernels.h around it.
#pragma once
#include <memory>

#include "field/plans.h"
#include "shared/base.h"
#include "shared/elementwise.h"
#include "shared/gfp.h"
#include "shared/gfp64.h"
#include "shared/gfpm.h"
#include "shared/logarithms.h"

namespace field {

// A family is a set of fields that share their kernels. A short prime is below 2^16, and a long
// one below 2^31. The others are those of _fields/kinds.py.
enum Family { GF2, GF2M, SHORT_GFP, LONG_GFP, GF2W, GFP64, GFPM, FAMILIES };

// A product replaces its output, is added to it, or is subtracted from it.
enum class Update { SET, ADD, SUBTRACT };

// The constants of one field. Each family sets and reads only its own.
struct Field {
  // These are a constant's products with each value of a byte's low and high four bits.
  struct alignas(32) NibbleProducts {
    u8 low[16], high[16];
  };

  // Multiplying by this and shifting divides by p.
  struct Divisor {
    u16 increment, multiplier, shift;
  };

  // Throws std::invalid_argument if the family has no field of this order. An extension field needs
  // its polynomial, and GFPM its formula, with which the other two have faster large products. With
  // a generator, which is a primitive element, a field of at most 2^16 elements gets tables. An
  // extension field needs those for all but products of bytes.
  Field(Family family, u64 order, u64 polynomial = 0, u32 generator = 0, Formula formula = {});

  // Makes the tables of a constant of GF2M those of the linear map with these images of each bit.
  void set_linear_map(u8 constant, const u8 (&images)[8]);

  Family family;
  int word_bytes = 1, per_word = 1;

  // This belongs to SHORT_GFP and LONG_GFP.
  gfp::Modulus prime{};
  // This belongs to GFP64.
  gfp64::Modulus wide_prime{};

  // These belong to every extension field.
  int degree = 1;
  u32 polynomial = 0;

  // The powers go on for a second period, and the other tables have an entry for any 16 bits.
  Logarithms tables{};
  const u16* wide_inverses = nullptr;
  std::unique_ptr<u16[]> table_memory;

  // These belong to GFPM. Both halves of places[i] are p^i, and those of wrapped_digits[i][j] are
  // digit j of x^(m + i).
  gfpm::Digits digits{};
  Divisor divisor{};
  u32 places[gfpm::MOST_DIGITS + 1]{}, wrapped_digits[2][gfpm::MOST_DIGITS]{};

  BitPlan bit_plan;          // This belongs to GF2M and GF2W.
  BytePlan byte_plan;        // This belongs to GF2W.
  ResiduePlan residue_plan;  // This belongs to GFP64 and GFPM.

  // These belong to GF2M, whose elements are bytes.
  u8 inverses[256]{};
  NibbleProducts nibble_products[256]{};
  // Multiplication by a constant is a matrix of bits, whose byte 7 - i selects the terms of bit i.
  u64 bit_matrices[256]{};
};

// Returns the part of a window that starts at this row and byte, and has at most this size.
FW_INLINE Window part(Window window, i64 top, i64 left, i64 rows, i64 columns) {
  return {window.row(top) + left, smaller(rows, window.rows - top),
          smaller(columns, window.columns - left), window.stride};
}

// A stack holds matrices of one shape, `step` bytes apart.
struct Stack {
  Window first;
  i64 count, step;

  FW_INLINE Window operator[](i64 index) const {
    return {first.data + index * step, first.rows, first.columns, first.stride};
  }
};

// This is the ReducedBlock of _backends/protocols/linalg.py, with room for a pivot in every column.
// `leading` holds words. The two triangles start as zeros, or have no data if they are unwanted.
struct ReducedBlock {
  i64 *rows, *columns;
  void* leading;
  Window transform, pivot_rows, annihilator, lower, upper;
};

// These are the results of eliminating a stack. Any that is empty or null is left out, and the
// forms may lack rows at their end.
struct StackResults {
  Stack forms, solutions;
  Window pivots;  // Each matrix has a row of ints: the columns of its pivots, and then -1.
  bool* solved;
  int* ranks;
  void* determinants;  // Each is a word.
};

// A product may overwrite its left factor while that has at most this many words in a row.
constexpr int IN_PLACE_WORDS = 128;
// A kernel keeps at most this much for the second-level cache.
constexpr int BLOCK_BYTES = 384 << 10, LARGEST_VECTOR = 64;
// An elimination, or a product that converts its operands, takes at most this much besides.
constexpr int LARGE_BYTES = 8 << 20;
// Elimination takes at once at most so many bytes, as `padded_bytes` counts its rows, and outside
// GF(2) with room for at most so many pivots.
constexpr int MATRIX_BYTES = 256 << 20, MOST_PIVOTS = 4096;
// A product of few columns keeps its transposes in this much more.
constexpr int THIN_BYTES = 768 << 10;
// An element of GF(p) is cut in two at this bit, by floats.h.
constexpr int LIMB_BITS = 15;

// Returns the most that elimination takes for a row with this much on either side.
FW_INLINE i64 padded_bytes(i64 left, i64 right) {
  return (divide_up(left, LARGEST_VECTOR) + divide_up(right, LARGEST_VECTOR)) * LARGEST_VECTOR;
}

struct Kernels {
  // The inner dimension is b.rows.
  void (*product)(const Field&, Window c, Window a, Window b, Update);
  // Eliminates a copy of the panel's rows `chosen`. Returns their rank.
  i64 (*reduce_block)(const Field&, Window panel, const i64* chosen, i64 count, ReducedBlock);
  // Eliminates each matrix of `a` beside its right side in `b`, which may have no columns. A right
  // side that has columns but no data is the identity. If `orders` has data, it has a row of ints
  // for each matrix: the columns in which to seek pivots.
  void (*reduce_stack)(const Field&, Stack a, Stack b, Window orders, StackResults);
  // Returns the rank of `a`, whose rows in `order` are L U. L has a column for each pivot, and
  // zeros after those. Only GF(2) has it.
  i64 (*factor)(const Field&, Window a, Window lower, Window upper, i64* order);
  // A comparison writes a byte for each element, and the other operations write words.
  void (*elementwise)(const Field&, elementwise::Operation, u8* out, elementwise::Operand a,
                      elementwise::Operand b, i64 words);
  // The exponents are any u64. It is null for packed elements.
  void (*power)(const Field&, u8* out, elementwise::Operand bases, elementwise::Operand exponents,
                i64 words);
  // Adds each row of stack[i] to row i of `out`, or multiplies by it. A row of `stack` may overlap
  // that of `out`, if it starts no earlier.
  void (*accumulate)(const Field&, elementwise::Fold, Window out, Stack stack);
  // Sums the elements of each row into a word of `out`.
  void (*sum_rows)(const Field&, u8* out, Window matrix);
  // These count nonzero elements: in each row, and in each column of each matrix. The matrices of
  // the stack are contiguous.
  void (*weigh_rows)(i64* out, Window matrix);
  void (*weigh_columns)(i64* out, Stack stack);
  // Runs only the instruction that bounds the product, and returns the multiply-adds that this
  // equals. It is null where all but small products are faster in floating point.
  i64 (*probe)(const Field&, int repeats);
};

// These convert to and from a floating-point product of matrices over GF(p), as floats.h explains.
template <class Real>
struct FloatKernels {
  void (*spread_left)(const Field&, Real* out, Window a, bool two_limbs);
  void (*spread_right)(const Field&, Real* out, Window b, bool two_limbs);
  void (*gather)(const Field&, Window c, const Real* sums, Update);
};

struct InstructionSet {
  const char* name;
  Kernels kernels[FAMILIES];
  // Each row of `out` becomes a column of the matrix, from the first on.
  void (*transpose_bits)(Window out, Window matrix);
  FloatKernels<float> floats;
  FloatKernels<double> doubles;
};

extern const InstructionSet GFNI, AVX2, NEON, PORTABLE;

// Returns the sets that this processor runs, fastest first, and then a null pointer.
const InstructionSet* const* instruction_sets();

// This is the `power` of the fields that have tables.
void power_by_logarithms(const Field&, u8* out, elementwise::Operand bases,
                         elementwise::Operand exponents, i64 words);

// Sets row i of `out` to the sum or the product of the rows of stack[i], which is contiguous.
void fold(const Field&, const Kernels&, elementwise::Fold, Window out, Stack stack);

// Returns how many rows of a matrix with this right side the next function takes at once.
i64 rows_of_a_piece(const Field&, Window a, Window b);

// This is `reduce_stack`, but takes tall matrices in pieces unless there are orders.
void reduce_in_pieces(const Field&, const Kernels&, Stack a, Stack b, Window orders, StackResults);

// These return BLOCK_BYTES, THIN_BYTES and LARGE_BYTES that belong to the calling thread, aligned
// for any vector.
void* workspace();
void* thin_workspace();
void* large_workspace();

// This is the large workspace if that holds so many bytes, and otherwise memory of its own.
class Scratch {
 public:
  explicit Scratch(i64 bytes);
  ~Scratch();
  Scratch(const Scratch&) = delete;

  u8* const data;
};

}  // namespace field
