// The field kernels for any processor, in 16-byte vectors that the compiler maps to what it has.
// Products in GF(2) and GF(2^m) both add rows from small tables, so loads bound their speed.
#include "field/kernels.h"

namespace field {
namespace {

using Portable = Vectors<16>;

}  // namespace

const InstructionSet PORTABLE =
    instruction_set<Portable, Gf2mBySums<Portable>, BandOfTables<Portable>,
                    Gf2mByShuffles<Portable, 1, 1>>("portable");

}  // namespace field
