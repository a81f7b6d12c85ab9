// The curve operations on x86 with BMI2 and AVX2, one item at a time, for items that are too few to
// fill the lanes of a vector. The additions with carry between the products bound the speed.
#include "curve/field25519_mulx.h"
#include "curve/works.h"

const curve::InstructionSet curve::MULX = {"mulx", run_named<Field64, ScannedTable>,
                                           probe<Field64>};
